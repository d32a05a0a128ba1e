package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

// ChatPatience is all that a dead webhook can add to the end of a command.
const ChatPatience = 5 * time.Second

// controller drives one run. Its State mirrors the ledger's, under the run's lock.
type controller struct {
	*model.State
	env *engine.Env

	config   *config.Config
	markets  []*market
	channels []chat.Channel
	chat     *chat.Sender

	opened checkpoint.Store // see reachableStore
	// uploadBytes is the room that the run's files take on a machine. It is known after preflight.
	uploadBytes int64
	// sameDisk is the attempt whose machine holds the only checkpoints, if the run carries on from such.
	sameDisk *model.Attempt

	hunter *hunt.Hunt // nil until openHunt
	// huntsOutdated is set once a market has a newer token than the hunts. tokenRefusedAt is monotonic.
	huntsOutdated  bool
	tokenRefusedAt time.Time
	// unattended is set once the run has gone on by itself after a loss.
	unattended bool

	seats       []*seat
	claimCount  atomic.Int64
	withdrawals sync.WaitGroup
	// leaving is set once this process has been asked to leave the run to a later one.
	leaving bool
	// peeking is set for a controller that only catches up, and waits for nothing.
	peeking bool

	contact
	steering

	// orderedAt is when the latest order left, or else when this process took the run up. It is monotonic.
	orderedAt   time.Time
	strays      map[string]bool // those that have been reported
	letSleep    func()
	recorded    atomic.Bool // the run is in the ledger
	ledgerAlarm sync.Once
}

func newRun(env *engine.Env, j job.Job, configPath string) (*controller, error) {
	cfg, err := env.Config(configPath)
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
	if j.StopAt.IsZero() {
		j.StopAt = j.UntilAfter(env.Now())
	}
	j.DueAt = j.DueAfter(cmp.Or(j.Firing.Opens, env.Now()))
	id, err := newRunID(env)
	if err != nil {
		return nil, err
	}
	run := model.Run{ID: id, Name: cmp.Or(j.Name, id), Created: env.Now(), Config: cfg.Path, Markets: places.Markets, Job: j}
	for _, site := range places.Sites {
		run.Sites = slices.Compact(append(run.Sites, site.Account))
	}
	c, err := newController(env, cfg, &model.State{Run: run})
	if err != nil {
		return nil, err
	}
	return c, c.openChat()
}

// reopen loads a run from the ledger.
func reopen(env *engine.Env, id string) (*controller, error) {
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
	c.noteVoidOrders()
	if err := c.openChat(); err != nil { // a broken channel must not keep anyone from stopping a machine
		c.show(c.stamp(&event.Warning{Message: msg.From(err)}))
	}
	return c, nil
}

func newController(env *engine.Env, cfg *config.Config, state *model.State) (c *controller, err error) {
	c = &controller{State: state, env: env, config: cfg, orderedAt: time.Now(), strays: map[string]bool{}, letSleep: func() {}}
	if len(state.Sites) > 0 {
		places, err := account.Choose(cfg, env.Drivers, state.Sites)
		if err != nil {
			return nil, err
		}
		if c.seatAll(places.Sites); state.Live() != nil && state.Live().Claim != 0 && c.seatOf(state.Live()) == nil {
			return nil, msg.HostNotConfigured.With("host", state.Live().Host, "account", state.Live().Account)
		}
	}
	for _, name := range state.Markets {
		m, err := c.openMarket(name)
		// An account that has lost its token must not keep anyone from stopping a machine on another.
		if err != nil && (len(state.Attempts) == 0 || usedMarket(state, name)) {
			return nil, err
		} else if err == nil {
			c.markets = append(c.markets, m)
		}
	}
	return c, nil
}

func usedMarket(state *model.State, name string) bool {
	return state.Intent != nil && state.Intent.Account == name || slices.ContainsFunc(state.Attempts, func(a model.Attempt) bool { return a.Account == name })
}

func (c *controller) openChat() (err error) {
	c.channels, err = c.config.Channels(c.Job.Notify)
	c.chat = c.env.OpenChat(c.channels, c.Name, c.alarm)
	return err
}

func (c *controller) close() {
	c.disconnect()
	c.awaitWithdrawals()
	for _, s := range c.seats {
		s.disconnect()
	}
	if c.opened != nil {
		_ = c.opened.Close() // nothing is pending
	}
	c.letSleep()
	c.chat.Close(ChatPatience)
}

// drive takes steps until the run is over or has to be left, and returns the exit status.
func (c *controller) drive(ctx context.Context) int {
	if a := c.Live(); c.config.KeepAwake() && c.hasRemotePlace() && (a == nil || a.Phase != model.Running || c.mayChangeMachine() || !a.SelfStopping) {
		c.letSleep = sync.OnceFunc(c.env.KeepAwake())
	}
	for {
		step := c.nextStep()
		if step == nil {
			return c.Outcome.Status
		}
		if step = c.orPart(step); c.Live() != nil || c.Outcome != nil {
			c.withdrawLosers(ctx)
		}
		err := c.interruptible(ctx, func(ctx context.Context) error { return c.survive(ctx, step(ctx)) })
		if signal, ok := errors.AsType[interruption](err); ok {
			err = c.onSignal(ctx, signal.Command)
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

// survive deals with a step that has found its machine gone or its token refused, and passes any other error on.
func (c *controller) survive(ctx context.Context, err error) error {
	if off, ok := errors.AsType[machineOff](err); ok {
		return c.foundOff(ctx, off.claim)
	} else if silent, ok := errors.AsType[machineSilent](err); ok {
		c.giveUpSilent(ctx, silent)
		return nil
	} else if c.awaitsToken(err) && c.committed() == nil {
		return c.awaitToken(ctx, err)
	}
	return err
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
	case a == nil && c.Job.HasDeadline():
		return c.steer
	case a == nil:
		return c.compete
	}
	return c.stepFor(a.Phase)
}

func (c *controller) stepFor(phase model.Phase) func(context.Context) error {
	if c.Job.Fetches != "" && phase == model.Sending {
		return c.retrieve
	} else if phase == model.Booting && c.Live().Clone.Unfinished() {
		return c.awaitCopy
	}
	return map[model.Phase]func(context.Context) error{
		model.Booting: c.awaitBoot, model.Connecting: c.startAgent, model.Verifying: c.follow, model.Sending: c.send,
		model.Running: c.follow, model.Delivering: c.deliver, model.Stopping: c.stop, model.Kept: c.leaveOn,
	}[phase]
}

// mayChangeMachine reports whether the live job may well need another machine, which only a controller can get it.
func (c *controller) mayChangeMachine() bool { return c.Live().Preemptible() || c.Job.HasDeadline() }

// isErrand reports whether the run is a fetch, a renewal or a rehearsal, which want an instance and not its cards.
func (c *controller) isErrand() bool {
	return c.Job.Fetches != "" || c.Job.Renews || c.Job.Rehearses != nil
}

func (c *controller) hasRemotePlace() bool {
	return len(c.markets) > 0 || slices.ContainsFunc(c.seats, func(s *seat) bool { return s.Host != "" })
}

// inForeground reports whether the live attempt's job is a child of this process.
func (c *controller) inForeground() bool {
	s := c.seatOf(c.Live())
	return s != nil && s.Host == "" && !s.IsCluster() && c.env.Foreground
}

func beforeJob(phase model.Phase) bool {
	return phase == model.Booting || phase == model.Connecting || phase == model.Verifying || phase == model.Sending
}

// newRunID returns an id without look-alike characters, unused in the ledger.
func newRunID(env *engine.Env) (string, error) {
	const alphabet = "23456789abcdefghjkmnpqrstuvwxyz"
	for {
		id := make([]byte, 6)
		for i := range id {
			id[i] = alphabet[int(env.Random()*float64(len(alphabet)))]
		}
		if _, err := env.Ledger.Find(string(id)); msg.UnknownRun.Is(err) {
			return string(id), nil
		} else if err != nil {
			return "", err
		}
	}
}
