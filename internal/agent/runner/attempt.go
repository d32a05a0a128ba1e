package runner

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent/eventlog"
	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/poll"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// goTimeout is how long a runner waits for its files after the controller's last sign.
const goTimeout = 10 * time.Minute

// attempt is what all parts of a runner share: its machine, folder, spec, events and store.
type attempt struct {
	host.System
	folder protocol.Folder
	spec   protocol.Spec
	log    *slog.Logger
	events *eventlog.Writer
	// background is what the runner waits for before it exits.
	background sync.WaitGroup
	store      checkpoint.Store
	storedLog  *storedLog
	// saves is what the store was last told of this attempt's saves.
	saves protocol.Saves
	// specFile is held while the spec on the disk is changed.
	specFile sync.Mutex
}

func newAttempt(system host.System, f protocol.Folder, spec protocol.Spec, log *slog.Logger) (*attempt, error) {
	if spec.Protocol > protocol.Version {
		return nil, fmt.Errorf("the spec has protocol %d, and this agent %d", spec.Protocol, protocol.Version)
	}
	a := &attempt{System: system, folder: f, spec: spec, log: log, storedLog: newStoredLog()}
	a.events = eventlog.New(system, f, &a.spec, log)
	return a, nil
}

// serve keeps the heartbeat for as long as do runs. The first context of do lasts as long as the process,
// because after a stop the runner still saves and tells. The second ends when the job is to, as it does with ctx.
func (a *attempt) serve(ctx context.Context, do func(life, jobCtx context.Context) error) error {
	defer a.closeStore()
	defer a.background.Wait()
	life, die := context.WithCancel(a.Life())
	defer die()
	jobCtx, stopJob := context.WithCancel(life)
	defer stopJob()
	defer context.AfterFunc(ctx, stopJob)()
	if a.stopAsked() {
		stopJob()
	}
	a.background.Go(func() { a.pulse(life, stopJob) })
	return do(life, jobCtx)
}

// pulse keeps the heartbeat and listens for a stop.
func (a *attempt) pulse(ctx context.Context, stopJob context.CancelFunc) {
	for tick := 0; clock.Sleep(ctx, protocol.Beat/3) == nil; tick++ {
		now, beats := a.Now(), tick%3 == 0
		if beats {
			_ = protocol.Touch(a.folder.Path(protocol.HeartbeatFile), now) // the lock shows life even if this fails
		}
		if a.stopAsked() || beats && a.abandonedInQueue(now) {
			stopJob()
		}
	}
}

func (a *attempt) stopAsked() bool {
	return a.folder.Asked(protocol.Stop) || a.spec.CountsWork && a.folder.Asked(protocol.Move)
}

// abandonedInQueue reports whether nobody will ever say go to a runner that waits for shared cards, where it may hold others up.
func (a *attempt) abandonedInQueue(now time.Time) bool {
	return a.spec.Shared != nil && !a.folder.Asked(protocol.Go) && !protocol.TouchedWithin(a.folder.Path(protocol.LeaseFile), goTimeout, now)
}

func (a *attempt) awaitGo(ctx context.Context, timeout time.Duration) error {
	for pace := poll.NewPace(); !a.folder.Asked(protocol.Go); {
		if !protocol.TouchedWithin(a.folder.Path(protocol.LeaseFile), timeout, a.Now()) {
			return msg.ControllerGone.With("duration", timeout)
		}
		if err := pace.Wait(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (a *attempt) handover() protocol.Request { return protocol.Handover(a.spec.Origin.Attempt) }

// attended reports whether the controller is there.
func (a *attempt) attended() bool { return a.folder.Attended(a.Now()) }

// retire keeps a rental's job from being run again if the machine goes off and wakes.
func (a *attempt) retire() {
	if a.spec.Shared != nil || a.Life().Err() != nil {
		return
	}
	a.specFile.Lock()
	defer a.specFile.Unlock()
	// Remove the key's URL, so that nobody can decrypt the secrets that stay on the disk.
	onDisk, err := a.folder.ReadSpec()
	if err == nil && onDisk.Sealed.KeyURL != "" {
		onDisk.Sealed.KeyURL = ""
		_ = a.folder.WriteSpec(onDisk) // on a full disk it stays until the runner is done
	}
	a.folder.MarkEnded()
}

// announce records an event, and tells the chat the news if no controller is there to do so.
func (a *attempt) announce(telling *sync.WaitGroup, body, news event.Body) {
	alone, e := !a.attended() && a.folder.Asked(protocol.Go), a.events.Stamp(news)
	a.events.Write(protocol.Record{Event: a.events.Stamp(body), Told: alone})
	if alone {
		telling.Go(func() { a.events.Tell(e) })
	}
}

// alert warns in the terminal and in the chat.
func (a *attempt) alert(m *msg.Message) {
	warning := &event.Warning{Message: m}
	a.announce(&a.background, warning, warning)
}
