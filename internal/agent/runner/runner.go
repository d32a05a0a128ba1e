package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/poll"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// goPatience is how long the agent waits for its files after the controller's last sign.
	goPatience     = 10 * time.Minute
	errandPatience = 3 * time.Minute
)

// agent is one attempt's life on the machine.
type agent struct {
	host.System
	folder protocol.Folder
	spec   protocol.Spec
	log    *slog.Logger

	jobLog, events *os.File
	// specFile is held while the spec on the disk is changed. keyDeposited is when the URL in it was last renewed.
	specFile     sync.Mutex
	keyDeposited time.Time
	storedLog    *storedLog
	// mute is set once an event could not be written: the controller may then never learn of the end.
	mute atomic.Bool

	earlier   []protocol.Folder // the attempts that this machine had seen before
	ownerCame func() bool
	cards     []gpu.Card
	devices   string
	meter     meter
	// background is what the agent waits for before it exits.
	background sync.WaitGroup
	store      checkpoint.Store
	writer     *checkpoint.Writer
	results    *results // nil without --output
	// saves is what the store was last told of this attempt's saves.
	saves protocol.Saves
	// leftOut counts the saves in a row that each path has been left out of. lacking is what the latest lacks of the job's work.
	leftOut map[string]int
	lacking []checkpoint.LeftOut
	// saveTime is how long a save takes of late, and every the interval that follows from it, if any. unsavedSince is monotonic.
	saveTime, every time.Duration
	unsavedSince    time.Time
}

// Live runs the agent. The end of ctx is a request to stop the job.
func Live(ctx context.Context, system host.System, f protocol.Folder, batch bool, log *slog.Logger) (err error) {
	lock := f.Lock()
	defer lock.Close()
	// A follower takes the lock for a moment to see whether it is free.
	patience, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	// Locks may not work on a cluster's file system, where the scheduler sees to there being one agent.
	if !batch {
		if locked, _ := lock.TryLockContext(patience, 20*time.Millisecond); !locked || f.Started() && !f.Asleep(system.Boot) {
			return nil
		}
	}
	a := &agent{System: system, folder: f, log: log, earlier: f.Siblings(), ownerCame: system.WatchForOwner(), storedLog: newStoredLog()}
	if a.spec, err = f.TakeSpec(); batch && errors.Is(err, fs.ErrNotExist) {
		return nil // the job is done or withdrawn, and the scheduler has started it all the same
	} else if err != nil {
		return err
	}
	const appending = os.O_CREATE | os.O_RDWR | os.O_APPEND
	if a.jobLog, err = os.OpenFile(f.Path(protocol.JobLogFile), appending, 0o600); err != nil {
		return err
	}
	defer a.jobLog.Close()
	if a.events, err = os.OpenFile(f.Path(protocol.EventsFile), appending, 0o600); err != nil {
		return err
	}
	defer a.events.Close()
	defer a.closeStore()
	before := f.LastSleep()
	switch {
	case !a.spec.Locked():
		err = a.openStore()
	case before.Since.IsZero():
		err = a.unlock(ctx)
	default:
		_ = protocol.Create(f.Path(protocol.WantsKeyFile)) // without it only the store can give the key
	}
	if err != nil {
		return err
	}
	if err := errors.Join(a.arm(), protocol.Touch(f.Path(protocol.HeartbeatFile), a.Now())); err != nil && before.Since.IsZero() {
		return err
	}
	return a.serve(ctx, before)
}

func (a *agent) openStore() (err error) {
	if config := a.spec.Store; config != nil {
		config.Transport = a.Transport
		a.store, err = checkpoint.OpenStore(*config)
	}
	return err
}

func (a *agent) closeStore() {
	if a.store != nil {
		_ = a.store.Close() // nothing is pending
	}
}

func (a *agent) serve(ctx context.Context, before protocol.Sleep) error {
	defer a.background.Wait()
	// Only a power cut ends the agent itself: after a stop it still saves, tells and shuts down.
	life, die := context.WithCancel(cmp.Or(a.Power, context.WithoutCancel(ctx)))
	defer die()
	jobCtx, stopJob := context.WithCancel(life)
	defer context.AfterFunc(ctx, stopJob)()
	shared := a.spec.Shared != nil
	if !shared {
		a.startMeter(before)
	}
	a.background.Go(func() { a.pulse(life, stopJob, shared) })
	if shared {
		return a.attendShared(life, jobCtx)
	}
	var limiter sync.WaitGroup
	defer limiter.Wait() // also on a machine that is kept
	woken := !before.Since.IsZero()
	if woken && !a.wake(life, before) {
		return nil
	}
	if a.spec.Limits.First().Reason != nil && a.spec.CanStop() && !a.spec.Foreign {
		limiter.Go(func() { a.endBillAtLimit(life) })
	}
	a.background.Go(func() { a.keepInTouch(life) })
	a.attend(life, jobCtx)
	return nil
}

// pulse keeps the heartbeat and listens for a stop.
func (a *agent) pulse(ctx context.Context, stopJob context.CancelFunc, shared bool) {
	defer stopJob()
	for tick := 0; clock.Sleep(ctx, protocol.Beat/3) == nil; tick++ {
		if tick%3 == 0 {
			_ = protocol.Touch(a.folder.Path(protocol.HeartbeatFile), a.Now()) // the lock shows life even if this fails
		}
		if a.spec.BootScript != "" && a.spec.Limits.First().Reason != nil {
			a.tendMeter(tick%3 == 0)
		}
		// Nobody will ever say go to a waiter whose controller has gone, and it may hold others up.
		abandoned := shared && tick%3 == 0 && !a.folder.Asked(protocol.Go) && !protocol.TouchedWithin(a.folder.Path(protocol.LeaseFile), goPatience, a.Now())
		if abandoned || a.folder.Asked(protocol.Stop) || a.spec.CountsWork && a.folder.Asked(protocol.Move) {
			stopJob()
		}
	}
}

func (a *agent) attend(life, jobCtx context.Context) {
	if a.spec.Errand {
		if _ = a.awaitGo(life, errandPatience); life.Err() == nil { // no go ever comes
			a.retire()
			a.shutDown(life)
		}
		return
	}
	if err := a.verify(life); err != nil {
		a.retire()
		rejected := a.emit(&event.Rejected{Instance: a.spec.Instance, Reason: msg.CardsUnfit.With("detail", err)})
		a.conclude(life, rejected, time.Time{}, a.spec.KeepIfUnfit)
		return
	}
	result := &event.Finished{Ending: event.NotStarted, ExitCode: msg.StatusFailed}
	switch err := a.awaitGo(jobCtx, goPatience); {
	case err != nil && jobCtx.Err() == nil:
		result.Problem = msg.From(err)
	case err != nil:
		a.cutShort(jobCtx, result)
	case len(a.spec.Command) == 0:
		if a.retire(); !a.spec.Keep && a.hold(life, a.Now().Add(a.spec.Hold)) {
			a.shutDown(life)
		}
		return
	default:
		result = a.work(life, jobCtx)
	}
	if result.Ending == event.Terminated && a.spec.Spot && life.Err() == nil {
		// If the machine is being taken away, the job is not over: it goes on when that wakes.
		a.warn(msg.Signalled.With("instance", a.spec.Instance))
		_ = clock.Sleep(life, shutdownTime)
	}
	if life.Err() == nil {
		a.conclude(life, a.finish(life, result), result.HoldUntil, a.spec.Keep && (result.Limit == nil && result.Ending != event.Moved || a.spec.Foreign))
	}
}

func (a *agent) verify(ctx context.Context) error {
	if a.spec.Rehearsal {
		return nil
	}
	reading, err := a.Lab.Read(ctx, false)
	if err != nil {
		return err
	}
	if a.cards, err = gpu.Verify(reading.Cards, a.spec.Need); err != nil {
		return err
	}
	for _, card := range a.cards {
		if card.Slowed {
			a.warn(msg.CardSlowed.With("index", card.Index))
		}
	}
	a.devices = gpu.Devices(a.cards, reading.Cards)
	a.emit(&event.Verified{Reading: gpu.Reading{Source: reading.Source, Cards: a.cards}, Devices: a.devices})
	return nil
}

func (a *agent) awaitGo(ctx context.Context, patience time.Duration) error {
	for pace := poll.NewPace(); !a.folder.Asked(protocol.Go); {
		if !protocol.TouchedWithin(a.folder.Path(protocol.LeaseFile), patience, a.Now()) {
			return msg.ControllerGone.With("duration", patience)
		}
		if err := pace.Wait(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (a *agent) notice(m *msg.Message) event.Event { return a.emit(&event.Notice{Message: m}) }
func (a *agent) warn(m *msg.Message)               { a.emit(&event.Warning{Message: m}) }

func (a *agent) stamp(body event.Body) event.Event {
	return event.Event{Time: a.Now(), Run: a.spec.Origin.RunID, Attempt: a.spec.Origin.Attempt, Body: body}
}

func (a *agent) emit(body event.Body) event.Event {
	e := a.stamp(body)
	a.write(protocol.Record{Event: e})
	return e
}

// write appends a record in one write, so that it may be called concurrently.
func (a *agent) write(r protocol.Record) {
	r.Log = a.folder.Log().End()
	line, err := json.Marshal(r)
	if err == nil {
		err = a.appendEvent(append(line, '\n'))
	}
	if err != nil {
		a.mute.Store(true)
		a.log.Error("cannot record an event", "type", r.Event.Body.Type(), "error", err)
	}
	poll.Nudge(a.Recorded)
}

// appendEvent draws on the reserve if the job has filled the disk.
func (a *agent) appendEvent(line []byte) error {
	n, err := a.events.Write(line)
	if err != nil && protocol.DrawOn(a.folder.Reserve()) {
		_, err = a.events.Write(line[n:])
	}
	return err
}
