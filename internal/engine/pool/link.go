package pool

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	// sshPatience is how long a machine that the market shows as running may refuse SSH before its job has begun.
	sshPatience = 5 * time.Minute
	// forever is the patience with a running job, whose silence is judged in outage.go.
	forever = time.Duration(-1)
)

// contact is what this process knows of the live attempt's machine.
type contact struct {
	login *provider.Login
	link  agent.Link
	// heard is the last sign of its agent, and working when its job was last known not to have ended.
	// unsure is set if it may have ended unseen since: the market has shown it running, or could not be reached.
	heard, working time.Time
	unsure         bool
	// watched is set if this process made the order.
	watched bool
	// These are monotonic.
	observedAt, bidTried time.Time
}

// withAgent calls do, on a new connection each time that one breaks. It gives up on a definite
// failure, when the market shows the machine off, or after patience without progress.
func (c *controller) withAgent(ctx context.Context, patience time.Duration, do func(agent.Client) error) error {
	for out := new(outage); ; {
		began := time.Now()
		var err error
		if c.link == nil {
			err = c.connect(ctx, out)
		}
		if err == nil {
			err = do(c.client())
		}
		if err == nil || ctx.Err() != nil || definite(err) || c.peeking {
			return err
		}
		wasConnected := c.link != nil
		c.disconnect()
		if first := out.note(wasConnected && time.Since(began) > time.Minute); wasConnected || first && c.login == nil {
			c.warn(msg.ConnectionLost.With("detail", err))
		}
		if patience != forever && time.Since(out.since) >= patience {
			return msg.Unreachable.With("duration", patience, "detail", err)
		}
		if err := c.pauseIn(ctx, out, wasConnected); err != nil {
			return err
		}
	}
}

// definite reports whether trying again would fail the same way.
func definite(err error) bool {
	_, there := errors.AsType[*agent.CallError](err)
	_, here := errors.AsType[*fs.PathError](err)
	_, explained := errors.AsType[*msg.Message](err)
	_, leaving := errors.AsType[departure](err)
	return machineGone(err) || leaving || there || here || explained || errors.Is(err, errCaughtUp)
}

func machineGone(err error) bool {
	_, off := errors.AsType[machineOff](err)
	_, silent := errors.AsType[machineSilent](err)
	return off || silent
}

func (c *controller) client() agent.Client {
	if s := c.seatOf(c.Live()); s != nil {
		return s.client(c.link)
	}
	return agent.Client{Link: c.link, Root: c.Live().AgentRoot(), Folder: c.Live().Folder(c.ID)}
}

func (c *controller) connect(ctx context.Context, out *outage) (err error) {
	a := c.Live()
	if s := c.seatOf(a); s != nil {
		c.link, err = c.env.Reach(ctx, s.Site, c.progress("snipe"))
		return err
	}
	if c.login == nil {
		err = c.observe(ctx)
	}
	if err == nil || c.login != nil {
		err = c.installKey(ctx)
	}
	if errors.Is(err, provider.ErrCredentials) {
		return c.explain(err)
	} else if err != nil {
		return err
	}
	if c.link, err = c.dial(ctx, out); errors.Is(err, remote.ErrHostKey) {
		// There that is also how a restart looks, which no agent survives.
		a.SelfStopping = a.SelfStopping && !c.market().traits().Ephemeral
		return msg.HostKeyChanged.With("instance", a.Instance)
	} else if err != nil || a.Boot == "" {
		return err
	}
	facts, err := c.client().Hello(ctx, "")
	switch {
	case err != nil || facts.Boot == a.Boot:
	case a.Erases, a.Wakes && (facts.Awake || a.Phase == model.Connecting):
		a.Boot = facts.Boot
	default:
		a.Rebooted = true
	}
	if err != nil {
		return err
	}
	return c.giveKey(ctx, facts)
}

// dial logs in. A dead host lets that hang, so during an outage the market is asked meanwhile.
func (c *controller) dial(ctx context.Context, out *outage) (link agent.Link, err error) {
	target, err := c.target(*c.login)
	if err != nil {
		return nil, err
	}
	dialling, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		link, err = c.env.Connect(dialling, target, c.progress("snipe"))
	}()
	for !out.since.IsZero() && c.Live().Phase == model.Running && ctx.Err() == nil {
		select {
		case <-done:
			return link, err
		case <-time.After(c.untilObservation(out)):
		}
		if verdict := c.observeIn(ctx, out); verdict != nil {
			cancel()
			if <-done; err == nil {
				_ = link.Close() // it is of no use
			}
			return nil, verdict
		}
	}
	<-done
	return link, err
}

func (c *controller) target(login provider.Login) (remote.Target, error) {
	account, instance := c.Attempt().Account, c.Attempt().Instance
	pinned, err := c.env.Ledger.HostKey(account, instance)
	return remote.Target{Login: login, Key: c.marketNamed(account).key, HostKey: pinned, Pin: func(key string) error {
		first, err := c.env.Ledger.PinHostKey(account, instance, key)
		if c.checkWrite(err); err == nil && first != key {
			return remote.ErrHostKey
		}
		return nil
	}}, err
}

var errNotRunning = errors.New("the market does not show the machine as running")

// observe asks the market about the live machine, and takes its login from the answer.
func (c *controller) observe(ctx context.Context) error {
	a, m := c.Live(), c.market()
	// One listing without it is not proof.
	for misses := 1; ; misses++ {
		c.observedAt = time.Now()
		claims, err := c.listClaims(ratelimit.For(ctx, ratelimit.Poll), m)
		if err != nil {
			return err
		}
		switch claim, listed := findClaim(claims, a.Instance); {
		case !listed && misses < 2:
			if err := clock.Sleep(ctx, m.pollEvery()); err != nil {
				return err
			}
		case !listed, claim.State.Off(), claim.State == provider.Stopping:
			return machineOff{claim}
		case claim.State != provider.Running:
			if a.Erases && a.SSH != "" && claim.Login.Port != 0 { // its disk has no later chance
				c.login = &claim.Login
			}
			a.Rebooted = rebooted(a, claim, c.env.Now())
			return errNotRunning
		default:
			if !a.Rebooted && rebooted(a, claim, c.env.Now()) {
				c.expectNewHostKey()
			}
			c.login, a.Rebooted = &claim.Login, rebooted(a, claim, c.env.Now())
			if a.OffSince, a.AtMost = (time.Time{}), false; a.Wakes {
				a.SSH = remote.CommandLine(claim.Login, m.keyFile)
			}
			return nil
		}
	}
}

func (c *controller) disconnect() {
	if c.link != nil {
		_ = c.link.Close() // it may be broken already
		c.link = nil
	}
}

// progress returns a reporter that stays quiet about a quick transfer.
func (c *controller) progress(what string) func(sent, total int64) { return c.transfer(what, false) }

func (c *controller) transfer(what string, down bool) func(sent, total int64) {
	last := time.Now()
	return func(sent, total int64) {
		if time.Since(last) >= 500*time.Millisecond {
			last = time.Now()
			c.append(&event.Progress{What: what, Down: down, Bytes: sent, Total: total})
		}
	}
}

// errCaughtUp ends a step of a peeking controller, where another would wait.
var errCaughtUp = errors.New("nothing new")

// listen passes the agent's updates to handle until it has had enough.
func (c *controller) listen(ctx context.Context, client agent.Client, from func() agent.Offsets, handle func(agent.Update) (bool, error)) error {
	if !c.peeking {
		return client.Follow(ctx, from(), handle)
	}
	// What a scheduler says counts only once it has said it twice, with the events read in between.
	for round, enough := 0, false; round == 0 || round == 1 && client.Batch; round++ {
		err := client.Peek(ctx, from(), func(update agent.Update) (_ bool, err error) {
			enough, err = handle(update)
			return enough, err
		})
		if err != nil || enough {
			return err
		}
	}
	return errCaughtUp
}

// attached reports whether the agent still counts on this process, having heard from it lately.
func (c *controller) attached() bool { return c.env.Now().Sub(c.heard) < agent.LeaseTime }
