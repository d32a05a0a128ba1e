package agent

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/clock"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// handoverGrace is the controller's time to stop the machine through the market, before the agent does.
	handoverGrace = 2 * time.Minute
	// linger lets someone who only watches read the end before the machine goes.
	linger       = 2 * time.Second
	chatPatience = 30 * time.Second
	// shutdownTime is how long a machine may take to go after its shutdown command.
	shutdownTime  = time.Minute
	shutdownTries = 3
)

// conclude sees to the chat and the bill after the last event, unless the controller does.
func (a *agent) conclude(ctx context.Context, last event.Event, holdUntil time.Time, keep bool) {
	alone := a.awaitHandover(ctx)
	if alone {
		var notes []*msg.Message
		if finished, ok := last.Body.(*event.Finished); ok && a.spec.Output != "" && finished.Ending != event.NotStarted {
			notes = append(notes, a.storeOutput(ctx))
		}
		if _, ok := last.Body.(*event.Rejected); ok { // nobody is there to hunt on, so this is the end
			last.Body = &event.Error{Message: msg.RejectedAlone.With("detail", last.Body.Text(a.spec.Lang))}
		}
		a.tell(last, append(notes, Fate(a.spec.Instance, holdUntil, keep || a.spec.Shutdown == ""))...)
	}

	switch {
	case keep || a.spec.Shutdown == "":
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

// Fate says what happens to a machine after its job.
func Fate(instance string, holdUntil time.Time, keep bool) *msg.Message {
	switch {
	case keep:
		return msg.FateKept.With("instance", instance)
	case !holdUntil.IsZero():
		return msg.FateHeld.With("instance", instance, "until", holdUntil)
	}
	return msg.FateStopping.With("instance", instance)
}

// awaitHandover waits while the controller collects results, and reports whether the rest is left to the agent.
func (a *agent) awaitHandover(ctx context.Context) (alone bool) {
	for pace := newPace(); !a.mute.Load() && a.attended(); {
		if a.folder.asked(a.handover()) || pace.wait(ctx) != nil {
			return false
		}
	}
	first, err := a.folder.ask(a.handover())
	return first || err != nil
}

func (a *agent) handover() Request { return handover(a.spec.Origin.Attempt) }

// attended reports whether the controller is there.
func (a *agent) attended() bool { return touchedWithin(a.folder.lease(), LeaseTime, a.Now()) }

// tell reports whether every channel got the message.
func (a *agent) tell(e event.Event, notes ...*msg.Message) bool {
	var failed atomic.Bool
	sender := chat.Open(a.spec.Channels, chat.Options{
		Label: a.spec.Origin.Name, Lang: a.spec.Lang, Transport: a.Transport, Now: a.Now,
		Failed: func(m *msg.Message) {
			failed.Store(true)
			a.write(record{Event: event.Event{Time: a.Now(), Run: e.Run, Attempt: e.Attempt, Body: &event.Warning{Message: m}}})
		},
	})
	sender.Tell(e, notes...)
	sender.Close(chatPatience)
	return !failed.Load()
}

// hold waits for the machine's owner, and reports whether nobody came.
func (a *agent) hold(ctx context.Context, until time.Time) (expired bool) {
	const look, looksPerGPURead = time.Second, 15
	if a.spec.Shutdown == "" {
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

// superseded reports whether a later attempt's agent has been started on this machine. The bill is then its concern.
func (a *agent) superseded() bool {
	return slices.ContainsFunc(a.folder.siblings(), func(other folder) bool { return !slices.Contains(a.earlier, other) })
}

func (a *agent) shutDown(ctx context.Context) {
	if a.spec.Shutdown == "" || a.superseded() {
		return
	}
	problem := "the machine is still on"
	for range shutdownTries {
		if ctx.Err() != nil {
			return
		}
		try, cancel := context.WithTimeout(ctx, shutdownTime)
		if err := a.Shell(try, a.spec.Shutdown); err != nil {
			problem = err.Error()
		}
		<-try.Done() // if the command works, this process does not get past here
		cancel()
	}
	if ctx.Err() == nil {
		a.tell(a.emit(&event.Billing{Instance: a.spec.Instance, Reason: msg.StillBilling.With("instance", a.spec.Instance, "run", a.spec.Origin.RunID, "detail", problem)}))
	}
}
