package run

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/budget"
	"github.com/gpu-snipe/snipe/internal/clock"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/remote"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	// sshPatience is how long a machine that the market shows as running may refuse SSH before its job has begun.
	sshPatience = 5 * time.Minute
	// forever is the patience with a running job: silence alone proves nothing.
	forever = time.Duration(-1)
)

// machineOff is a machine that the market shows as off, or no longer lists.
type machineOff struct{ claim provider.Claim }

func (machineOff) Error() string { return "the machine is off" }

// withAgent calls do, on a new connection each time that one breaks. It gives up on a definite
// failure, when the market shows the machine off, or after patience without progress.
func (c *controller) withAgent(ctx context.Context, patience time.Duration, do func(agent.Client) error) error {
	out := outage{observed: c.env.Now()}
	for {
		began := c.env.Now()
		err := c.tryAgent(ctx, do)
		if err == nil || ctx.Err() != nil || definite(err) || c.peeking {
			return err
		}
		now, wasConnected := c.env.Now(), c.link != nil
		c.disconnect()
		if first := out.note(now, wasConnected && now.Sub(began) > time.Minute); wasConnected || first && c.login == nil {
			c.warn(msg.ConnectionLost.With("detail", err))
		}
		if patience != forever && now.Sub(out.since) >= patience {
			return msg.Unreachable.With("duration", patience, "detail", err)
		}
		if err := c.pauseIn(ctx, &out, wasConnected); err != nil {
			return err
		}
	}
}

// outage is a stretch of failing to reach a machine.
type outage struct {
	since, observed time.Time
	pause           time.Duration
	restarts        int
}

// note records a failure, and reports whether it begins the outage. One that comes after progress does, a few times.
func (o *outage) note(now time.Time, afterProgress bool) (first bool) {
	const mostRestarts = 5
	if o.pause = min(o.pause*5/4, 5*time.Second); o.since.IsZero() || afterProgress && o.restarts < mostRestarts {
		o.since, o.pause, o.restarts = now, 100*time.Millisecond, o.restarts+1
		return true
	}
	return false
}

// pauseIn waits before the next try. Now and then it asks the market: the machine may be off, or have a new login.
func (c *controller) pauseIn(ctx context.Context, out *outage, justBroke bool) error {
	switch now := c.env.Now(); {
	case c.Live().Claim != 0:
	case c.login == nil: // the market itself is failing
		return clock.Sleep(ctx, max(out.pause, c.pollEvery()))
	case justBroke || now.Sub(out.observed) >= 3*c.pollEvery():
		out.observed = now
		if err := c.observe(ctx); definite(err) {
			return err
		}
	}
	return clock.Sleep(ctx, out.pause)
}

// definite reports whether trying again would fail the same way.
func definite(err error) bool {
	_, off := errors.AsType[machineOff](err)
	_, there := errors.AsType[*agent.CallError](err)
	_, here := errors.AsType[*fs.PathError](err)
	_, explained := errors.AsType[*msg.Message](err)
	return off || there || here || explained || errors.Is(err, errCaughtUp)
}

func (c *controller) tryAgent(ctx context.Context, do func(agent.Client) error) error {
	if c.link == nil {
		if err := c.connect(ctx); err != nil {
			return err
		}
	}
	return do(c.client())
}

func (c *controller) client() agent.Client {
	if s := c.seatOf(c.Live()); s != nil {
		return s.client(c.link)
	}
	return agent.Client{Link: c.link, Folder: c.Live().Folder(c.ID)}
}

func (c *controller) connect(ctx context.Context) (err error) {
	if s := c.seatOf(c.Live()); s != nil {
		c.link, err = c.env.Reach(ctx, s.Site, c.progress("snipe"))
		return err
	}
	if c.login == nil {
		if err := c.observe(ctx); errors.Is(err, provider.ErrCredentials) {
			return c.account.Explain(err)
		} else if err != nil {
			return err
		}
	}
	a := c.Live()
	target, err := c.target(*c.login)
	if err != nil {
		return err
	}
	c.link, err = c.env.Connect(ctx, target, c.progress("snipe"))
	if errors.Is(err, remote.ErrHostKey) {
		return msg.HostKeyChanged.With("instance", a.Instance)
	} else if err != nil || a.Boot == "" {
		return err
	}
	facts, err := c.client().Hello(ctx, "")
	if err == nil && facts.Boot != a.Boot {
		a.Rebooted = true
	}
	return err
}

func (c *controller) target(login provider.Login) (remote.Target, error) {
	instance := c.Attempt().Instance
	pinned, err := c.env.Ledger.HostKey(c.Account, instance)
	return remote.Target{Login: login, Key: c.key, HostKey: pinned, Pin: func(key string) error {
		first, err := c.env.Ledger.PinHostKey(c.Account, instance, key)
		if c.checkWrite(err); err == nil && first != key {
			return remote.ErrHostKey
		}
		return nil
	}}, err
}

var errNotRunning = errors.New("the market does not show the machine as running")

// observe asks the market about the live machine, and takes its login from the answer.
func (c *controller) observe(ctx context.Context) error {
	a := c.Live()
	// One listing without it is not proof.
	for misses := 1; ; misses++ {
		claims, err := c.listClaims(budget.For(ctx, budget.Poll))
		if err != nil {
			return err
		}
		switch claim, listed := findClaim(claims, a.Instance); {
		case !listed && misses < 2:
			if err := clock.Sleep(ctx, c.pollEvery()); err != nil {
				return err
			}
		case !listed, claim.State.Off(), claim.State == provider.Stopping:
			return machineOff{claim}
		case claim.State != provider.Running:
			return errNotRunning
		default:
			c.login, a.Rebooted = &claim.Login, rebooted(a, claim, c.env.Now())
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
func (c *controller) progress(what string) func(sent, total int64) {
	last := time.Now()
	return func(sent, total int64) {
		if time.Since(last) >= 500*time.Millisecond {
			last = time.Now()
			c.append(&event.Progress{What: what, Bytes: sent, Total: total})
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
