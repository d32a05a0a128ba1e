package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/account"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/config"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/hunt"
	"github.com/gpu-snipe/snipe/internal/job"
	"github.com/gpu-snipe/snipe/internal/ledger"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/remote"
	"github.com/gpu-snipe/snipe/provider"
)

// chatPatience is all that a dead webhook can add to the end of a command.
const chatPatience = 5 * time.Second

// controller drives one run. Its State mirrors the ledger's, under the run's lock.
type controller struct {
	*ledger.State
	env *Env

	config   *config.Config
	account  *account.Account // the market, or nil
	key      ssh.Signer
	channels []chat.Channel
	chat     *chat.Sender

	// sameDisk is the attempt whose machine holds the only checkpoints, if the run carries on from such.
	sameDisk *ledger.Attempt

	// These are set by openHunt.
	hunter              *hunt.Hunt
	search              provider.Search
	models, existing    []string
	refusals, refusedAt int // how many in a row, and at which look the last

	seats       []*seat
	claimCount  atomic.Int64
	withdrawals sync.WaitGroup
	// peeking is set for a controller that only catches up, and waits for nothing.
	peeking bool

	// These belong to the live attempt.
	login *provider.Login
	link  agent.Link
	heard time.Time // the last sign of its agent in this process
	// watched is set if this process made the order.
	watched bool

	strays map[string]bool // instances that void orders made after all
	// listedAt is when the account was last listed, and voidAt when an order last came to nothing.
	listedAt, voidAt time.Time
	letSleep         func()
	recorded         atomic.Bool // the run is in the ledger
	ledgerAlarm      sync.Once
}

func newRun(env *Env, j job.Job) (*controller, error) {
	cfg, err := env.Config("")
	if err != nil {
		return nil, err
	}
	places, err := account.Choose(cfg, env.Drivers, j.On)
	if err != nil {
		return nil, err
	}
	if err := checkPlaces(&j, places); err != nil {
		return nil, err
	}
	id, err := env.newRunID()
	if err != nil {
		return nil, err
	}
	run := ledger.Run{ID: id, Name: cmp.Or(j.Name, id), Created: env.Now(), Config: cfg.Path, Account: cmp.Or(places.Markets...), Job: j}
	for _, site := range places.Sites {
		run.Sites = slices.Compact(append(run.Sites, site.Account))
	}
	c, err := newController(env, cfg, &ledger.State{Run: run})
	if err != nil {
		return nil, err
	}
	return c, c.openChat()
}

// reopen loads a run from the ledger.
func reopen(env *Env, id string) (*controller, error) {
	state, err := env.Ledger.Find(id)
	if err != nil {
		return nil, err
	}
	if state.Job.Private, err = env.Ledger.LoadPrivate(id); err != nil {
		return nil, err
	}
	cfg, err := env.Config(state.Config)
	if err != nil {
		return nil, err
	}
	c, err := newController(env, cfg, state)
	if err != nil {
		return nil, err
	}
	c.recorded.Store(true)
	if err := c.openChat(); err != nil { // a broken channel must not keep anyone from stopping a machine
		c.show(c.stamp(&event.Warning{Message: msg.From(err)}))
	}
	return c, nil
}

func newController(env *Env, cfg *config.Config, state *ledger.State) (c *controller, err error) {
	c = &controller{State: state, env: env, config: cfg, strays: map[string]bool{}, letSleep: func() {}}
	if len(state.Sites) > 0 {
		places, err := account.Choose(cfg, env.Drivers, state.Sites)
		if err != nil {
			return nil, err
		}
		if c.seatAll(places.Sites); state.Live() != nil && state.Live().Claim != 0 && c.seatOf(state.Live()) == nil {
			return nil, msg.HostNotConfigured.With("host", state.Live().Host, "account", state.Live().Account)
		}
	}
	if state.Account == "" {
		return c, nil
	}
	if c.account, err = env.OpenAccount(cfg, state.Account, c.aside); err != nil {
		return nil, err
	}
	if path := c.account.Config.SSHKey; path != "" {
		if c.key, err = remote.LoadKey(path); err != nil {
			return nil, msg.BadSSHKey.With("account", state.Account, "detail", err)
		}
	}
	return c, nil
}

func (c *controller) openChat() (err error) {
	c.channels, err = c.config.Channels(c.Job.Notify)
	c.chat = chat.Open(c.channels, chat.Options{
		Label: c.Name, Lang: c.env.Lang, Transport: c.env.Transport, Now: c.env.Now, Failed: c.alarm,
	})
	return err
}

func (c *controller) close() {
	c.disconnect()
	c.awaitWithdrawals()
	for _, s := range c.seats {
		s.disconnect()
	}
	c.letSleep()
	c.chat.Close(chatPatience)
}

func (c *controller) traits() provider.Traits {
	if c.account == nil {
		return provider.Traits{}
	}
	return c.account.Provider.Traits()
}

func (c *controller) limit() (bidding.Limit, error) { return c.Job.Limit(c.traits().Currency) }

// explain gives the market's errors their remedies.
func (c *controller) explain(err error) error {
	if c.account == nil {
		return err
	}
	return c.account.Explain(err)
}

// store returns the job's store, or nil if it needs none.
func (c *controller) store() (*checkpoint.StoreConfig, error) {
	if c.Job.Store == "" || c.Job.Checkpoint == "" && c.Job.Output == "" {
		return nil, nil // no store is no error
	}
	store, err := c.config.Store(c.Job.Store)
	return &store, err
}

func (c *controller) origin(attempt int) checkpoint.Origin {
	return checkpoint.Origin{Name: c.Name, RunID: c.ID, Attempt: attempt, Command: c.Job.Fingerprint()}
}

// drive takes steps until the run is over or has to be left, and returns the exit status.
func (c *controller) drive(ctx context.Context) int {
	if a := c.Live(); c.config.KeepAwake() && c.hasRemotePlace() && (a == nil || a.Phase != ledger.Running) {
		c.letSleep = sync.OnceFunc(c.env.KeepAwake())
	}
	for {
		step := c.nextStep()
		if step == nil {
			return c.Outcome.Status
		}
		if c.Live() != nil || c.Outcome != nil {
			c.withdrawLosers(ctx)
		}
		err := c.interruptible(ctx, step)
		if signal, ok := errors.AsType[interruption](err); ok {
			err = c.onSignal(ctx, signal.Signal)
		}
		leave, leaving := errors.AsType[departure](err)
		switch {
		case err == nil:
		case leaving:
			return leave.status
		case ctx.Err() != nil:
			return msg.StatusInterrupted
		case errors.Is(err, errStopRequested):
			c.StopRequested = true
		case c.committed() != nil && c.Outcome == nil && msg.From(err).Status() != msg.StatusGaveUp:
			// Its job may be in good health, so trouble at this end is no reason to stop it.
			c.warn(msg.From(err))
			_ = c.detach(ctx, msg.StatusFailed) // it only says so
			return msg.StatusFailed
		default:
			c.fail(err)
		}
	}
}

// nextStep returns nil when nothing is left to do.
func (c *controller) nextStep() func(context.Context) error {
	a := c.Live()
	switch {
	case c.Unsettled():
		return c.settle
	case a == nil && !c.Closed.IsZero():
		return nil
	case a == nil && c.Outcome != nil:
		return c.closeRun
	// A claim that was told to go may be at work already.
	case c.StopRequested && (a == nil || beforeJob(a.Phase)) && c.committed() == nil:
		return c.abort
	case a == nil:
		return c.compete
	}
	return c.stepFor(a.Phase)
}

func (c *controller) stepFor(phase ledger.Phase) func(context.Context) error {
	return map[ledger.Phase]func(context.Context) error{
		ledger.Booting: c.awaitBoot, ledger.Connecting: c.startAgent, ledger.Verifying: c.follow, ledger.Sending: c.send,
		ledger.Running: c.follow, ledger.Delivering: c.deliver, ledger.Stopping: c.stop, ledger.Kept: c.leaveOn,
	}[phase]
}

func (c *controller) hasRemotePlace() bool {
	return c.account != nil || slices.ContainsFunc(c.seats, func(s *seat) bool { return s.Host != "" })
}

// inForeground reports whether the live attempt's job is a child of this process.
func (c *controller) inForeground() bool {
	s := c.seatOf(c.Live())
	return s != nil && s.Host == "" && !s.IsCluster() && c.env.Forward != nil
}

func beforeJob(phase ledger.Phase) bool {
	return phase == ledger.Booting || phase == ledger.Connecting || phase == ledger.Verifying || phase == ledger.Sending
}
