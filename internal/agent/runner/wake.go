package runner

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/guard"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// On some markets a machine that was outbid comes back on by itself. The guard then starts a runner for the job that was cut off,
// which has to get the key to its secrets, and to learn whether the run still counts on this machine.

const (
	// wantedTimeout is how long a woken runner waits to learn that.
	wantedTimeout = 2 * time.Minute
	// fetchTimeout is how long a spot machine that wakes unwanted stays on, because a fetch may have started it.
	fetchTimeout = 4 * time.Minute
)

// wake decides whether the job goes on in this boot. If not, it returns what the guard is to do with the machine.
// first is false for a runner that replaces one which died while deciding this.
func (r *rental) wake(ctx context.Context, before protocol.Sleep, first bool) (end guard.End, goesOn bool) {
	woke := r.Now()
	news := r.events.Stamp(&event.Woke{Instance: r.spec.Instance, Off: event.SecondsOf(max(woke.Sub(before.Since), 0))})
	if first {
		r.events.Write(protocol.Record{Event: news})
	} else {
		before.Attended = true // the true value is lost, and this one keeps the job from going on unasked
	}
	reason := r.whyNotGoOn(ctx, woke, before)
	switch {
	case ctx.Err() != nil:
		return guard.End{}, false
	case reason != nil && r.spec.Spot:
		return guard.End{Fate: guard.Stop, At: woke.Add(fetchTimeout), Reason: reason, Final: true}, false
	case reason != nil: // its owner may have started it, to copy files
		return guard.End{Fate: guard.Stop, At: woke.Add(guard.VisitTimeout), Reason: reason, Final: true, Yields: true}, false
	}
	if err := r.guard().Resume(ctx); err != nil {
		r.log.Error("cannot tell the guard that the job goes on", "error", err)
	}
	_ = os.Remove(r.folder.Path(protocol.WantsKeyFile)) // remove the mark first, so that no helper leaves another key on the disk
	_ = os.Remove(r.folder.Path(protocol.KeyFile))
	if first && !r.attended() {
		r.background.Go(func() { r.events.Tell(news) })
	}
	return guard.End{}, true
}

// superseded reports whether another attempt has been started on this machine since it woke.
func (r *rental) superseded() bool {
	return slices.ContainsFunc(r.folder.Siblings(), func(other protocol.Folder) bool { return !slices.Contains(r.earlier, other) })
}

// whyNotGoOn returns nil if the run still counts on this machine.
func (r *rental) whyNotGoOn(ctx context.Context, woke time.Time, before protocol.Sleep) *msg.Message {
	movedOn := msg.MovedOn.With("instance", r.spec.Instance)
	for r.Now().Sub(woke) < wantedTimeout && !r.superseded() {
		err := r.unlock(ctx)
		if errors.Is(err, errKeyRevoked) {
			return movedOn
		}
		if !r.spec.Locked() {
			wanted, known := r.stillWanted(ctx, before)
			if wanted {
				return nil
			}
			if known {
				return movedOn
			}
		}
		if clock.Sleep(ctx, time.Second) != nil {
			break
		}
	}
	if r.mayGoOnLocked(ctx, before) {
		return nil
	}
	return msg.NoWordAfterWake.With("instance", r.spec.Instance, "run", r.spec.Origin.RunID)
}

// mayGoOnLocked reports whether a woken spot machine may go on with its job without the key to its secrets.
// It may if the job needs none, the controller was away when the machine went off, and nobody else is using it. It then cannot tell the chat.
func (r *rental) mayGoOnLocked(ctx context.Context, before protocol.Sleep) bool {
	needsNoSecret := r.spec.Locked() && !r.spec.Sealed.Needed
	if !needsNoSecret || !r.spec.Spot || before.Attended || r.superseded() {
		return false
	}
	report, err := r.guard().OtherUses(ctx, false)
	return err == nil && !report.InUse()
}

// stillWanted asks the store, and else goes by whether the controller has come back for this attempt.
func (r *rental) stillWanted(ctx context.Context, before protocol.Sleep) (wanted, known bool) {
	if notes := r.notes(); notes != nil {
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
	lease, err := os.Stat(r.folder.Path(protocol.LeaseFile))
	wanted = err == nil && lease.ModTime().After(before.Since.Add(2*protocol.Beat))
	return wanted, wanted
}
