package runner

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/poll"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// handoverGrace is the controller's time to stop the machine through the market, before the agent does.
	handoverGrace = 2 * time.Minute
	// linger lets someone who only watches read the end before the machine goes.
	linger       = 2 * time.Second
	chatPatience = 30 * time.Second
)

// conclude sees to the chat and the bill after the last event, unless the controller does.
func (a *agent) conclude(ctx context.Context, last event.Event, holdUntil time.Time, keep bool) {
	alone := a.awaitHandover(ctx)
	if alone {
		notes := a.whereResultsAre(ctx, last)
		if _, ok := last.Body.(*event.Rejected); ok { // nobody is there to hunt on, so this is the end
			last.Body = &event.Error{Message: msg.RejectedAlone.With("detail", last.Body.Text(a.spec.Lang))}
		}
		notes = append(notes, protocol.Fate(a.spec.Instance, holdUntil, keep || !a.spec.CanStop()))
		a.tell(last, append(notes, protocol.DiskBill(a.spec.Instance, a.spec.Origin.RunID, a.spec.DiskPrice))...)
	}

	switch {
	case keep || !a.spec.CanStop():
		return
	case !holdUntil.IsZero():
		if !a.hold(ctx, holdUntil) {
			return
		}
	case alone:
		_ = clock.Sleep(ctx, linger) // shutDown checks the context
	default:
		_ = clock.Sleep(ctx, handoverGrace)
	}
	a.shutDown(ctx)
}

// whereResultsAre stores what nobody is there to collect, and says how to get it and by when.
func (a *agent) whereResultsAre(ctx context.Context, last event.Event) (notes []*msg.Message) {
	finished, _ := last.Body.(*event.Finished)
	if finished == nil || finished.Ending == event.NotStarted {
		return nil
	} else if finished.Ending == event.Moved {
		return []*msg.Message{msg.DeadlineAlone.With("run", a.spec.Origin.RunID)}
	}
	onDisk := ""
	if a.spec.Checkpoint != "" && (a.store == nil || !finished.Saved()) {
		onDisk = a.spec.Checkpoint
	}
	if a.spec.Output != "" && a.storeAllResults(ctx) {
		notes = append(notes, msg.OutputInStore.With("run", a.spec.Origin.RunID, "name", protocol.OutputName(a.spec.Origin.Name), "store", a.spec.StoreName))
	} else if a.spec.Output != "" {
		onDisk = a.spec.Output
	}
	if onDisk == "" {
		return notes
	}
	return append(notes, msg.OutputOnDisk.With("path", protocol.Resolve(a.Home, a.spec.Dir, onDisk), "instance", a.spec.Instance, "run", a.spec.Origin.RunID),
		protocol.DiskWipe(a.Now(), a.spec.DiskLasts))
}

// awaitHandover waits while the controller collects results, and reports whether the rest is left to the agent.
func (a *agent) awaitHandover(ctx context.Context) (alone bool) {
	for pace := poll.NewPace(); !a.mute.Load() && a.attended(); {
		if a.folder.Asked(a.handover()) || pace.Wait(ctx) != nil {
			return false
		}
	}
	first, err := a.folder.Ask(a.handover())
	return first || err != nil
}

func (a *agent) handover() protocol.Request { return protocol.Handover(a.spec.Origin.Attempt) }

// attended reports whether the controller is there.
func (a *agent) attended() bool {
	return protocol.TouchedWithin(a.folder.Path(protocol.LeaseFile), protocol.LeaseTime, a.Now())
}

// tell reports whether every channel got the message.
func (a *agent) tell(e event.Event, notes ...*msg.Message) bool {
	var failed atomic.Bool
	sender := chat.Open(a.spec.Channels, chat.Options{
		Label: a.spec.Origin.Name, Lang: a.spec.Lang, Transport: a.Transport, Now: a.Now,
		Failed: func(m *msg.Message) {
			failed.Store(true)
			a.write(protocol.Record{Event: event.Event{Time: a.Now(), Run: e.Run, Attempt: e.Attempt, Body: &event.Warning{Message: m}}})
		},
	})
	sender.Tell(e, notes...)
	sender.Close(chatPatience)
	return !failed.Load()
}

// hold waits for the machine's owner, and reports whether nobody came.
func (a *agent) hold(ctx context.Context, until time.Time) (expired bool) {
	const look, looksPerGPURead = time.Second, 15
	if !a.spec.CanStop() {
		return false
	}
	for tick := 0; ; tick++ {
		last := !a.Now().Before(until)
		if a.superseded() {
			return false
		}
		if a.ownerCame() || (last || tick%looksPerGPURead == 0) && a.cardsInUse(ctx) {
			a.notice(msg.HoldClaimed.With("instance", a.spec.Instance))
			return false
		}
		if last {
			a.tell(a.notice(msg.HoldExpired.With("instance", a.spec.Instance, "duration", a.spec.Hold)))
			return true
		}
		if clock.Sleep(ctx, look) != nil {
			return false
		}
	}
}

// cardsInUse goes by memory: the load figure can read 100 % on an empty card.
func (a *agent) cardsInUse(ctx context.Context) bool {
	const noticeableMiB = 200
	reading, _ := a.Lab.Read(ctx, false) // a failed read shows no use
	for _, now := range reading.Cards {
		for _, before := range a.cards {
			if now.Index == before.Index && now.MemoryUsedMiB != nil && *now.MemoryUsedMiB > *before.MemoryUsedMiB+noticeableMiB {
				return true
			}
		}
	}
	return false
}
