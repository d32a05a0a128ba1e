package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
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

// arm has the agent started again at the next boot.
func (a *agent) arm() error {
	if a.spec.BootScript == "" {
		return nil
	}
	again := protocol.Call{Verb: protocol.VerbLive, Root: a.folder.Root(), Folder: filepath.Base(string(a.folder))}
	script := fmt.Sprintf("exec %s 2>>%s\n", shell.Quote(append([]string{a.Self, protocol.Word}, again.Args()...)...), shell.Quote(a.folder.Path(protocol.AgentLogFile)))
	path := filepath.Join(a.Home, a.spec.BootScript)
	return errors.Join(atomicfile.Write(a.folder.Path(protocol.BootFile), []byte(a.Boot)), os.MkdirAll(filepath.Dir(path), 0o700), atomicfile.Write(path, []byte(script)))
}

// retire takes the job and its secrets off the disk. What stays can only stop the machine, should it come back on unwanted.
func (a *agent) retire() {
	s := &a.spec
	if s.BootScript == "" {
		return
	}
	a.specFile.Lock()
	defer a.specFile.Unlock()
	rest := protocol.Spec{
		Protocol: protocol.Version, Origin: s.Origin, Instance: s.Instance, Shutdown: s.Shutdown, Recall: s.Recall,
		BootScript: s.BootScript, Spot: s.Spot, Hold: visitPatience, Over: true,
	}
	if s.Keep && s.Limits.First().Reason == nil || a.folder.WriteSpec(rest) != nil {
		_ = os.Remove(a.folder.Path(protocol.SpecFile)) // nothing more can be done about it
	}
}

// wake reports whether the job is to go on in this boot. If not, the bill has been seen to.
func (a *agent) wake(ctx context.Context, before protocol.Sleep) (goOn bool) {
	woke := a.Now()
	if a.spec.Over {
		a.awaitOwner(ctx, woke)
		return false
	}
	e := a.emit(&event.Woke{Instance: a.spec.Instance, Off: event.SecondsOf(max(woke.Sub(before.Since), 0))})
	reason := a.whyNotGoOn(ctx, woke, before)
	_ = os.Remove(a.folder.Path(protocol.WantsKeyFile)) // without the mark no further key is left here
	_ = os.Remove(a.folder.Path(protocol.KeyFile))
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
	a.spec.Resume.Again = a.folder.Asked(protocol.Go)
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
func (a *agent) whyNotGoOn(ctx context.Context, woke time.Time, before protocol.Sleep) *msg.Message {
	movedOn := msg.MovedOn.With("instance", a.spec.Instance)
	for a.Now().Sub(woke) < wordPatience && !a.superseded() {
		if errors.Is(a.unlock(ctx), errKeyRevoked) {
			return movedOn
		}
		if !a.spec.Locked() {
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
	if a.spec.Locked() && !a.spec.Sealed.Needed && a.spec.Spot && !before.Attended && !a.superseded() && !a.ownerCame() {
		return nil
	}
	return msg.NoWordAfterWake.With("instance", a.spec.Instance, "run", a.spec.Origin.RunID)
}

// unlock tries once to get the spec's secrets, and opens the store with them.
func (a *agent) unlock(ctx context.Context) error {
	if !a.spec.Locked() {
		return nil
	}
	err := a.takeKey()
	if a.spec.Locked() && a.spec.Sealed.KeyURL != "" {
		err = a.fetchKey(ctx)
	}
	if a.spec.Locked() {
		return err
	}
	return a.openStore()
}

// stillWanted asks the store, and else goes by whether the controller has come back for this attempt.
func (a *agent) stillWanted(ctx context.Context, before protocol.Sleep) (wanted, known bool) {
	if notes := a.notes(); notes != nil {
		lost, lostErr := notes.Lost(ctx)
		result, _, resultErr := notes.Result(ctx)
		if lost || result != nil {
			return false, true
		} else if lostErr == nil && resultErr == nil {
			return true, true
		}
	} else if !before.Attended {
		return true, true
	}
	// A controller follows only the attempt that it counts on.
	lease, err := os.Stat(a.folder.Path(protocol.LeaseFile))
	wanted = err == nil && lease.ModTime().After(before.Since.Add(2*protocol.Beat))
	return wanted, wanted
}

// standDown ends the bill of a machine that is no longer wanted.
func (a *agent) standDown(ctx context.Context, reason *msg.Message) {
	if ctx.Err() == nil {
		a.retire()
		a.shutDownSaying(ctx, a.emit(&event.Error{Message: reason}))
	}
}
