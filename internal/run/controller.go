package run

import (
	"cmp"
	"context"
	"errors"
	"os"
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
	account  *account.Account
	key      ssh.Signer
	channels []chat.Channel
	chat     *chat.Sender

	// sameDisk is the instance that holds the only checkpoints, if the run carries on from such.
	sameDisk string

	// These are set by openHunt.
	hunter              *hunt.Hunt
	search              provider.Search
	existing            []string
	refusals, refusedAt int // how many in a row, and at which look the last

	// These belong to the live attempt.
	login    *provider.Login
	link     agent.Link
	attached bool // its events have been followed by this process
	guard    background

	strays      map[string]bool // instances that void orders made after all
	letSleep    func()
	recorded    atomic.Bool // the run is in the ledger
	ledgerAlarm sync.Once
}

func newRun(env *Env, j job.Job) (*controller, error) {
	cfg, err := env.Config("")
	if err != nil {
		return nil, err
	}
	names, err := account.Names(cfg, j.On)
	if err != nil {
		return nil, err
	}
	if len(names) > 1 {
		return nil, msg.OneAccountOnly.With("accounts", names)
	}
	id, err := env.newRunID()
	if err != nil {
		return nil, err
	}
	run := ledger.Run{ID: id, Name: cmp.Or(j.Name, id), Created: env.Now(), Config: cfg.Path, Account: names[0], Job: j}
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
	if a := c.Live(); a != nil {
		c.guard.set.Store(a.Guarded)
	}
	if err := c.openChat(); err != nil { // a broken channel must not keep anyone from stopping a machine
		c.show(c.stamp(&event.Warning{Message: msg.From(err)}))
	}
	return c, nil
}

func newController(env *Env, cfg *config.Config, state *ledger.State) (c *controller, err error) {
	c = &controller{State: state, env: env, config: cfg, strays: map[string]bool{}, letSleep: func() {}}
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
	c.guard.cancel()
	c.disconnect()
	c.letSleep()
	c.chat.Close(chatPatience)
}

func (c *controller) traits() provider.Traits { return c.account.Provider.Traits() }

func (c *controller) limit() (bidding.Limit, error) { return c.Job.Limit(c.traits().Currency) }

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
	if a := c.Live(); c.config.KeepAwake() && (a == nil || a.Phase != ledger.Running) {
		c.letSleep = sync.OnceFunc(c.env.KeepAwake())
	}
	for {
		step := c.nextStep()
		if step == nil {
			return c.Outcome.Status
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
	case c.StopRequested && (a == nil || beforeJob(a.Phase)):
		return c.abort
	case a == nil:
		return c.hunt
	}
	return map[ledger.Phase]func(context.Context) error{
		ledger.Booting: c.awaitBoot, ledger.Connecting: c.startAgent, ledger.Verifying: c.follow, ledger.Sending: c.send,
		ledger.Running: c.follow, ledger.Delivering: c.deliver, ledger.Stopping: c.stop, ledger.Kept: c.leaveOn,
	}[a.Phase]
}

func beforeJob(phase ledger.Phase) bool {
	return phase == ledger.Booting || phase == ledger.Connecting || phase == ledger.Verifying || phase == ledger.Sending
}

// departure ends this process's part in a run that is still open.
type departure struct{ status int }

func (departure) Error() string { return "left the run open" }

// interruption is a signal to this process.
type interruption struct{ os.Signal }

func (interruption) Error() string { return "interrupted" }
func (interruption) Unwrap() error { return msg.Interrupted.With() }

var errStopRequested = errors.New("stop requested")

// interruptible runs a step until it ends, a signal comes, or another process asks for a stop.
func (c *controller) interruptible(parent context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(parent)
	a := c.Live()
	ending := a != nil && (a.Phase == ledger.Delivering || a.Phase == ledger.Stopping)
	var poll <-chan time.Time
	if c.recorded.Load() && !c.StopRequested && !ending {
		ticker := time.NewTicker(500 * time.Millisecond)
		defer ticker.Stop()
		poll = ticker.C
	}

	var cause error
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for cause == nil {
			select {
			case <-ctx.Done():
				return
			case signal := <-c.env.Signals:
				cause = interruption{signal}
			case <-poll:
				if requested, _ := c.env.Ledger.StopRequested(c.ID); requested { // else asked again soon
					cause = errStopRequested
				}
			}
		}
		cancel(cause)
	})
	err := step(ctx)
	cancel(nil)
	watcher.Wait()
	if _, leaving := errors.AsType[departure](err); leaving {
		return err
	}
	return cmp.Or(cause, err)
}

// onSignal stops what has not begun, and asks before it stops a job. A second signal leaves at once.
func (c *controller) onSignal(ctx context.Context, signal os.Signal) error {
	a := c.Live()
	switch {
	case c.StopRequested:
		c.warnOfBill(msg.Interrupted.With())
		return departure{msg.StatusInterrupted}
	case a != nil && (a.Phase == ledger.Running || a.Phase == ledger.Delivering) && !c.env.StopOnSignal:
		stop := false
		if signal == os.Interrupt && c.env.Confirm != nil && a.Phase == ledger.Running {
			_ = c.interruptible(ctx, func(ctx context.Context) error { // another signal is a no
				stop = c.env.Confirm(ctx, msg.AskStopOrDetach.With())
				return nil
			})
		}
		if !stop {
			return c.interruptible(ctx, func(ctx context.Context) error { return c.detach(ctx, msg.StatusInterrupted) })
		}
	}
	if a != nil || c.Unsettled() {
		c.notice(msg.CleaningUp.With())
	}
	c.StopRequested = true
	c.checkWrite(c.env.Ledger.RequestStop(c.ID))
	return nil
}
