package guard

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/poll"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/model/event"
)

// ReplacementTime is how long it may take until a frozen guard or runner has been replaced.
const ReplacementTime = frozenAfter + 4*tick

// Client is how a helper or a runner speaks to the guard about one job.
type Client struct {
	System host.System
	Folder protocol.Folder
	// Key is the key to the job's secrets, if the caller has it.
	Key []byte
}

func (c Client) folder() folder { return folderIn(c.Folder.Root()) }

// Submit lays the job's folder out, and has the guard start a runner for it.
func (c Client) Submit(ctx context.Context, spec protocol.Spec) error {
	c.Key = spec.Key
	if c.Key == nil {
		c.Key = protocol.NewKey()
	}
	if err := c.Folder.LayOut(spec.ForDisk(c.Key)); err != nil {
		return err
	}
	if err := protocol.Touch(c.Folder.Path(protocol.LeaseFile), c.System.Now()); err != nil {
		return err
	}
	_, err := c.send(ctx, request{Submit: &submission{Program: c.System.Self, Power: spec.Power}})
	return err
}

// Resume says that a woken job goes on.
func (c Client) Resume(ctx context.Context) error {
	_, err := c.send(ctx, request{Resume: true})
	return err
}

// SetLimits replaces the job's limits, after a change of price.
func (c Client) SetLimits(ctx context.Context, limits protocol.Limits) error {
	_, err := c.send(ctx, request{Limits: &limits})
	return err
}

// Extend replaces the job's limits, and those that it has inherited, at the user's wish.
func (c Client) Extend(ctx context.Context, extension protocol.Extension) error {
	_, err := c.send(ctx, request{Extend: &extension})
	return err
}

// OtherUses returns what is using the machine besides this job. If anything is, the job's end does not stop the machine at once.
// If nothing is and closing is set, the guard takes no new job for a while.
func (c Client) OtherUses(ctx context.Context, closing bool) (protocol.Report, error) {
	return c.send(ctx, request{Question: &question{Closing: closing}})
}

// End says that the job needs no runner any more.
func (c Client) End(ctx context.Context, end End) error {
	_, err := c.send(ctx, request{End: &end})
	return err
}

func (c Client) send(ctx context.Context, r request) (protocol.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, ReplacementTime)
	defer cancel()
	r.Boot, r.Folder, r.Key = c.System.Boot, c.Folder, c.Key
	name := filepath.Join(c.folder().inbox(), rand.Text())
	err := errors.Join(ctx.Err(), os.MkdirAll(c.folder().inbox(), 0o700))
	if err == nil {
		err = protocol.WriteJSON(name+requestSuffix, r)
	}
	if err != nil {
		return protocol.Report{}, err
	}
	defer func() { _, _ = os.Remove(name+requestSuffix), os.Remove(name+replySuffix) }() // at most one of them is there

	var called time.Time
	for pace := poll.NewPace(); protocol.Exists(name + requestSuffix); {
		// Call again each second, because an idle guard may have been exiting just as the request came.
		if time.Since(called) >= time.Second {
			called = time.Now()
			if err := c.call(); err != nil {
				return protocol.Report{}, err
			}
		}
		if pace.Wait(ctx) != nil {
			return protocol.Report{}, errors.New("the guard does not answer")
		}
	}
	var answer reply
	if err := protocol.ReadJSON(name+replySuffix, &answer); err != nil {
		return protocol.Report{}, err
	}
	if answer.Refusal != nil {
		return protocol.Report{}, answer.Refusal
	}
	return answer.Report, nil
}

// call nudges the guard, or starts one.
func (c Client) call() error {
	if !c.Running() {
		return launch(c.System, c.folder(), nil)
	}
	c.System.Nudge(guardPost(c.folder()).holder(c.System))
	return nil
}

// Running reports whether there is a guard, or a standby that is about to be one.
func (c Client) Running() bool { return guardPost(c.folder()).held() || standbyPost(c.folder()).held() }

func (c Client) state() *state { return readState(c.folder(), c.System.Boot, c.System.Now()) }

// Revive starts the guard if the machine needs one and has none. The market's boot script may be late, or have failed.
func (c Client) Revive() error {
	if c.Running() || !c.state().needsGuard() {
		return nil
	}
	return launch(c.System, c.folder(), nil)
}

// KeepsRunner reports whether the guard sees to it that the job has a runner.
func (c Client) KeepsRunner() bool {
	j := c.state().job(c.Folder)
	return j != nil && j.live()
}

// WokeUnwanted reports whether this is a spot machine that has come back on after the job, and is still the job's to stop.
func (c Client) WokeUnwanted() bool {
	s := c.state()
	j := s.job(c.Folder)
	return j != nil && j.Spot && j.Dormant && j == s.owner()
}

// Report says what keeps the machine on, as of the guard's last reading. It changes nothing, and returns nil if the machine is not snipe's.
func (c Client) Report() *protocol.Report {
	s, now := c.state(), c.System.Now()
	if s.owner() == nil {
		return nil
	}
	report := &protocol.Report{Uses: slices.Concat(s.jobUses(""), s.Idle.Uses), Unguarded: !c.Running()}
	if report.Uses == nil {
		report.Uses = []protocol.Use{}
	}
	if s.hasLiveJob() || s.Idle.Since.IsZero() {
		return report
	}
	report.Idle = event.SecondsOf(now.Sub(s.Idle.Since).Round(time.Second))
	if s.stopsWhenIdle() {
		report.StopsIn = s.untilStop(s.decider(), now)
	} else if limit, _ := s.limit(); limit.Reason != nil && s.owner().Power.CanStop() {
		report.StopsIn = new(event.SecondsOf(limit.At.Sub(now)))
	}
	return report
}
