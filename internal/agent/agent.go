package agent

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/clock"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/gpu"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// goPatience is how long the agent waits for its files after the controller's last sign.
	goPatience = 10 * time.Minute
	// atOnce is how soon a job must fail for the machine to be held for a second try.
	atOnce = 2 * time.Minute
)

// ErrPowerLost is the cause that ends a simulated agent's context as a power cut would.
var ErrPowerLost = errors.New("power lost")

// agent is one attempt's life on the machine.
type agent struct {
	System
	folder folder
	spec   Spec
	log    *slog.Logger

	jobLog, events *os.File
	// mute is set once an event could not be written: the controller may then never learn of the end.
	mute atomic.Bool

	earlier   []folder // the attempts that this machine had seen before
	ownerCame func() bool
	cards     []gpu.Card
	store     checkpoint.Store
	writer    *checkpoint.Writer
}

// live runs the agent. The end of ctx is a request to stop the job.
func live(ctx context.Context, system System, f folder, log *slog.Logger) (err error) {
	lock := f.lock()
	defer lock.Close()
	if locked, err := lock.TryLock(); !locked || f.started() {
		return err
	}
	a := &agent{System: system, folder: f, log: log, earlier: f.siblings(), ownerCame: system.WatchForOwner()}
	if a.spec, err = f.takeSpec(); err != nil {
		return err
	}
	const appending = os.O_CREATE | os.O_RDWR | os.O_APPEND
	if a.jobLog, err = os.OpenFile(f.jobLog(), appending, 0o600); err != nil {
		return err
	}
	defer a.jobLog.Close()
	if a.events, err = os.OpenFile(f.events(), appending, 0o600); err != nil {
		return err
	}
	defer a.events.Close()
	if err := touch(f.heartbeat(), a.Now()); err != nil {
		return err
	}

	// Only a power cut ends the agent itself: after a stop it still saves, tells and shuts down.
	life, die := context.WithCancel(context.WithoutCancel(ctx))
	jobCtx, stopJob := context.WithCancel(ctx)
	var pulse sync.WaitGroup
	defer pulse.Wait()
	defer die()
	defer context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), ErrPowerLost) {
			die()
		}
	})()
	pulse.Go(func() { a.pulse(life, stopJob) })

	a.attend(life, jobCtx)
	return nil
}

// pulse keeps the heartbeat and listens for a stop.
func (a *agent) pulse(ctx context.Context, stopJob context.CancelFunc) {
	defer stopJob()
	for tick := 0; clock.Sleep(ctx, beat/6) == nil; tick++ {
		if tick%6 == 0 {
			_ = touch(a.folder.heartbeat(), a.Now()) // the lock shows life even if this fails
		}
		if a.folder.asked(Stop) {
			stopJob()
		}
	}
}

func (a *agent) attend(life, jobCtx context.Context) {
	if err := a.verify(life); err != nil {
		rejected := a.emit(&event.Rejected{Instance: a.spec.Instance, Reason: msg.CardsUnfit.With("detail", err)})
		a.conclude(life, rejected, time.Time{}, a.spec.KeepIfUnfit)
		return
	}
	if err := a.awaitGo(jobCtx); err != nil {
		result := &event.Finished{Ending: event.NotStarted, ExitCode: msg.StatusFailed}
		if jobCtx.Err() == nil {
			result.Problem = msg.From(err)
		} else {
			result.Ending, result.ExitCode = a.cutShort()
		}
		a.conclude(life, a.emit(result), time.Time{}, a.spec.Keep)
		return
	}
	if len(a.spec.Command) == 0 {
		if !a.spec.Keep && a.hold(life, a.Now().Add(a.spec.Hold)) {
			a.shutDown(life)
		}
		return
	}
	result := a.work(life, jobCtx)
	if life.Err() == nil {
		a.conclude(life, a.emit(result), result.HoldUntil, a.spec.Keep)
	}
}

func (a *agent) verify(ctx context.Context) error {
	reading, err := a.ReadGPUs(ctx)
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
	a.emit(&event.Verified{Reading: gpu.Reading{Source: reading.Source, Cards: a.cards}})
	return nil
}

func (a *agent) awaitGo(ctx context.Context) error {
	for pace := newPace(); !a.folder.asked(Go); {
		if !touchedWithin(a.folder.lease(), goPatience, a.Now()) {
			return msg.ControllerGone.With("duration", goPatience)
		}
		if err := pace.wait(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// work restores, runs the job and saves the last checkpoint.
func (a *agent) work(life, ctx context.Context) *event.Finished {
	began := a.Now()
	result := &event.Finished{Ending: event.SetupFailed}
	job, err := a.prepare(ctx, func() { result.Ending, began = event.Exited, a.Now() })
	if err == nil {
		saving, stopSaving := context.WithCancel(life)
		var saver sync.WaitGroup
		announce := job.Started
		job.Started = func() {
			announce()
			saver.Go(func() { a.savePeriodically(saving) })
		}
		result.ExitCode, err = a.RunJob(ctx, job)
		stopSaving()
		saver.Wait()
	}
	took, ran := a.Now().Sub(began), result.Ending == event.Exited
	result.Seconds = event.SecondsOf(took)

	switch {
	case ctx.Err() != nil: // even if the job answered the signal with status 0, its work is not done
		result.Ending, result.ExitCode = a.cutShort()
	case err != nil:
		result.Ending, result.Problem = event.NotStarted, msg.From(err)
		result.ExitCode = result.Problem.Status()
	case !ran || result.ExitCode != 0:
		result.ExitCode, result.Tail = max(result.ExitCode, 1), a.tail()
		if (!ran || took < atOnce) && a.spec.Hold > 0 && a.spec.Shutdown != "" && !a.spec.Keep {
			result.HoldUntil = a.Now().Add(a.spec.Hold)
		}
	}

	if moment := checkpoint.AfterFailure; ran {
		if result.Succeeded() {
			moment = checkpoint.AfterSuccess
		}
		if err := a.saveLast(life, moment); err != nil {
			result.Problem = msg.LastCheckpointFailed.With("instance", a.spec.Instance, "detail", err)
		}
	}
	return result
}

// cutShort tells the user's stop from a signal.
func (a *agent) cutShort() (ending event.Ending, status int) {
	if a.folder.asked(Stop) {
		return event.Interrupted, msg.StatusInterrupted
	}
	return event.Terminated, msg.StatusFailed
}

func (a *agent) prepare(ctx context.Context, started func()) (Job, error) {
	spec := a.spec
	if err := os.MkdirAll(spec.Dir, 0o755); err != nil {
		return Job{}, err
	}
	resumeFrom, err := a.prepareCheckpoints(ctx)
	if err != nil {
		return Job{}, err
	}

	indices := make([]string, len(a.cards))
	for i, card := range a.cards {
		indices[i] = strconv.Itoa(card.Index)
	}
	devices := strings.Join(indices, ",")
	env := []string{
		// Indices, because some frameworks crash on UUIDs; in PCI order they are NVML's.
		"CUDA_VISIBLE_DEVICES=" + devices, "CUDA_DEVICE_ORDER=PCI_BUS_ID", "NUM_GPUS=" + strconv.Itoa(len(a.cards)),
		"PYTHONUNBUFFERED=1", "SNIPE_RUN=" + spec.Origin.RunID, "SNIPE_ATTEMPT=" + strconv.Itoa(spec.Origin.Attempt),
	}
	if spec.Checkpoint != "" {
		env = append(env, "SNIPE_CHECKPOINT_DIR="+a.sourceAt(spec.Checkpoint).Dir)
	}
	if resumeFrom != "" {
		env = append(env, "SNIPE_RESUME_FROM="+resumeFrom)
	}
	return Job{
		Dir: spec.Dir, Command: spec.Command, Setup: spec.Setup, CondaDir: spec.CondaDir, Log: a.jobLog,
		Defaults: cacheVariables(a.Home, spec.CacheDir), Env: append(env, spec.Env...),
		Started: func() {
			started()
			a.emit(&event.Started{Dir: spec.Dir, Devices: devices, ResumeFrom: resumeFrom})
		},
	}, nil
}

func (a *agent) notice(m *msg.Message) event.Event { return a.emit(&event.Notice{Message: m}) }
func (a *agent) warn(m *msg.Message)               { a.emit(&event.Warning{Message: m}) }

// emit appends an event in one write, so that it may be called concurrently.
func (a *agent) emit(body event.Body) event.Event {
	e := event.Event{Time: a.Now(), Run: a.spec.Origin.RunID, Attempt: a.spec.Origin.Attempt, Body: body}
	line, err := json.Marshal(record{Log: sizeOf(a.jobLog), Event: e})
	if err == nil {
		_, err = a.events.Write(append(line, '\n'))
	}
	if err != nil {
		a.mute.Store(true)
		a.log.Error("cannot record an event", "type", body.Type(), "error", err)
	}
	return e
}

func sizeOf(file *os.File) int64 {
	info, err := file.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}

// pace polls a file: quickly after something happened, and ever more idly while nothing does.
type pace struct{ next time.Duration }

func newPace() *pace { return &pace{next: 5 * time.Millisecond} }

func (p *pace) wait(ctx context.Context) error {
	defer func() { p.next = min(p.next*5/4, 250*time.Millisecond) }()
	return clock.Sleep(ctx, p.next)
}
