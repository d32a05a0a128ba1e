package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// On some markets a machine that was outbid comes back on by itself. Its spec then stays on the disk,
// with its secrets encrypted, and the market's boot script starts the agent again.

const (
	// wordPatience is how long a woken agent waits to learn whether it is still wanted.
	wordPatience = 2 * time.Minute
	// fetchPatience is how long a spot machine that wakes unwanted stays on, because a fetch may have started it.
	fetchPatience = 4 * time.Minute
	// visitPatience is how long a machine that wakes after its job waits for an owner who may have started it.
	visitPatience = 10 * time.Minute
)

// asleep reports whether an agent that ran here in an earlier boot has yet to run in this one.
func (f folder) asleep(boot string) bool {
	last, err := os.ReadFile(f.boot())
	return err == nil && string(last) != boot && exists(f.spec())
}

// mayBeOwners reports whether this boot comes after the job, on a machine that does not wake by itself.
func (f folder) mayBeOwners() bool {
	spec, err := f.readSpec()
	return err == nil && spec.Over && !spec.Spot
}

// sleep is what the folder tells of the time before a wake.
type sleep struct {
	since time.Time
	// attended is set if the controller was there as the machine went off, and so has acted on that.
	attended bool
}

// lastSleep must be read before the heartbeat is touched.
func (f folder) lastSleep() sleep {
	info, err := os.Stat(f.heartbeat())
	if err != nil {
		return sleep{}
	}
	// A controller that has come back already has touched the lease again.
	lease, err := os.Stat(f.lease())
	return sleep{info.ModTime(), err == nil && info.ModTime().Sub(lease.ModTime()) < LeaseTime}
}

// arm has the agent started again at the next boot.
func (a *agent) arm() error {
	if a.spec.BootScript == "" {
		return nil
	}
	again := call{Verb: verbLive, Root: a.folder.root(), Folder: filepath.Base(string(a.folder))}
	script := fmt.Sprintf("exec %s 2>>%s\n", shell.Quote(append([]string{a.Self, Word}, again.args()...)...), shell.Quote(a.folder.agentLog()))
	path := filepath.Join(a.Home, a.spec.BootScript)
	return errors.Join(atomicfile.Write(a.folder.boot(), []byte(a.Boot)), os.MkdirAll(filepath.Dir(path), 0o700), atomicfile.Write(path, []byte(script)))
}

// retire takes the job and its secrets off the disk. What stays can only stop the machine, should it come back on unwanted.
func (a *agent) retire() {
	s := &a.spec
	if s.BootScript == "" {
		return
	}
	a.specFile.Lock()
	defer a.specFile.Unlock()
	rest := Spec{
		Protocol: Protocol, Origin: s.Origin, Instance: s.Instance, Shutdown: s.Shutdown, Recall: s.Recall,
		BootScript: s.BootScript, Spot: s.Spot, Hold: visitPatience, Over: true,
	}
	if s.Keep && s.Limits.First().Reason == nil || a.folder.writeSpec(rest) != nil {
		_ = os.Remove(a.folder.spec()) // nothing more can be done about it
	}
}

// wake reports whether the job is to go on in this boot. If not, the bill has been seen to.
func (a *agent) wake(ctx context.Context, before sleep) (goOn bool) {
	woke := a.Now()
	if a.spec.Over {
		a.awaitOwner(ctx, woke)
		return false
	}
	e := a.emit(&event.Woke{Instance: a.spec.Instance, Off: event.SecondsOf(max(woke.Sub(before.since), 0))})
	reason := a.whyNotGoOn(ctx, woke, before)
	_ = os.Remove(a.folder.wantsKey()) // without the mark no further key is left here
	_ = os.Remove(a.folder.key())
	switch {
	case ctx.Err() != nil:
		return false
	case reason != nil && !a.spec.Spot, reason != nil && a.ownerCame(): // its owner may have started it, to copy files
		a.retire()
		a.spec.Hold = visitPatience
		a.awaitOwner(ctx, woke)
		return false
	case reason != nil:
		if a.retire(); !a.awaitVisitor(ctx, woke.Add(fetchPatience)) {
			a.standDown(ctx, reason)
		}
		return false
	}
	if !a.attended() {
		a.background.Go(func() { a.tell(e) })
	}
	a.spec.Resume.Again = a.folder.asked(Go)
	return true
}

// awaitOwner stops a machine that has no job to run, unless someone comes to use it.
func (a *agent) awaitOwner(ctx context.Context, woke time.Time) {
	if a.hold(ctx, woke.Add(a.spec.Hold)) {
		a.shutDown(ctx)
	}
}

// awaitVisitor reports whether another attempt, or the machine's owner, has come by that time.
func (a *agent) awaitVisitor(ctx context.Context, until time.Time) bool {
	for !a.superseded() && !a.ownerCame() {
		if !a.Now().Before(until) || clock.Sleep(ctx, time.Second) != nil {
			return false
		}
	}
	return true
}

// whyNotGoOn returns nil if the run still counts on this machine.
func (a *agent) whyNotGoOn(ctx context.Context, woke time.Time, before sleep) *msg.Message {
	movedOn := msg.MovedOn.With("instance", a.spec.Instance)
	for a.Now().Sub(woke) < wordPatience && !a.superseded() {
		if errors.Is(a.unlock(ctx), errKeyRevoked) {
			return movedOn
		}
		if !a.spec.locked() {
			if wanted, known := a.stillWanted(ctx, before); wanted {
				return nil
			} else if known {
				return movedOn
			}
		}
		if clock.Sleep(ctx, time.Second) != nil {
			break
		}
	}
	// An outbid machine whose controller was away goes on with a job that needs no secret. It cannot tell the chat.
	if a.spec.locked() && !a.spec.Sealed.Needed && a.spec.Spot && !before.attended && !a.superseded() && !a.ownerCame() {
		return nil
	}
	return msg.NoWordAfterWake.With("instance", a.spec.Instance, "run", a.spec.Origin.RunID)
}

// unlock tries once to get the spec's secrets, and opens the store with them.
func (a *agent) unlock(ctx context.Context) error {
	if !a.spec.locked() {
		return nil
	}
	err := a.takeKey()
	if a.spec.locked() && a.spec.Sealed.KeyURL != "" {
		err = a.fetchKey(ctx)
	}
	if a.spec.locked() {
		return err
	}
	return a.openStore()
}

// stillWanted asks the store, and else goes by whether the controller has come back for this attempt.
func (a *agent) stillWanted(ctx context.Context, before sleep) (wanted, known bool) {
	if notes := a.notes(); notes != nil {
		lost, lostErr := notes.lost(ctx)
		result, _, resultErr := notes.Result(ctx)
		if lost || result != nil {
			return false, true
		} else if lostErr == nil && resultErr == nil {
			return true, true
		}
	} else if !before.attended {
		return true, true
	}
	// A controller follows only the attempt that it counts on.
	lease, err := os.Stat(a.folder.lease())
	wanted = err == nil && lease.ModTime().After(before.since.Add(2*beat))
	return wanted, wanted
}

// standDown ends the bill of a machine that is no longer wanted.
func (a *agent) standDown(ctx context.Context, reason *msg.Message) {
	if ctx.Err() == nil {
		a.retire()
		a.shutDownSaying(ctx, a.emit(&event.Error{Message: reason}))
	}
}
