package agent

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/clock"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// atOnce is how soon a job must fail for a rented machine to be held for a second try.
	atOnce = 2 * time.Minute
	// signalLag is how much sooner a scheduler's or a market's signal may reach the job than the agent.
	signalLag = time.Second
)

// work runs the job, again after a failure as often as the spec allows. The end of ctx stops the job.
func (a *agent) work(life, ctx context.Context) *event.Finished {
	ctx, stop := a.withinLimits(ctx)
	defer stop(nil)
	// Each restart leaves a mark, so that a machine that wakes, or a job that is queued again, counts on.
	mark := func(restart int) string { return a.folder.path("restart-" + strconv.Itoa(restart)) }
	for restart := 1; ; restart++ {
		if exists(mark(restart)) {
			continue
		}
		result := a.workOnce(life, ctx, stop)
		if result.Ending != event.Exited || result.ExitCode == 0 || result.Problem != nil || restart > a.spec.Restarts {
			return result
		}
		_ = create(mark(restart)) // else it goes uncounted
		a.warn(msg.RestartingJob.With("status", result.ExitCode, "restart", restart, "restarts", a.spec.Restarts))
		a.spec.Resume.Again = true
	}
}

// workOnce restores, runs the job and saves the last checkpoint.
func (a *agent) workOnce(life, ctx context.Context, stop context.CancelCauseFunc) *event.Finished {
	if a.done() {
		a.notice(msg.DoneFileFound.With("path", a.spec.DoneFile))
		return &event.Finished{Ending: event.Exited}
	}
	began, ran := a.Now(), false
	running, ended := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	status, err := a.run(life, ctx, func() {
		began, ran = a.Now(), true
		watcher.Go(func() { a.watchForIdleness(running, stop) })
	})
	ended()
	watcher.Wait()
	took := a.Now().Sub(began)
	cut := ctx.Err() != nil
	if !cut && a.mayBeSignalled(status) {
		// A warning of the time limit goes to the agent alone, so a later one did not end the job.
		cut = clock.Sleep(ctx, signalLag) != nil && !errors.Is(context.Cause(ctx), errTimeLimit) && limitOf(ctx) == nil
	}

	result := &event.Finished{Ending: event.Exited, ExitCode: status, Seconds: event.SecondsOf(took)}
	switch {
	case errors.Is(err, errSignalled):
		result.Ending = event.Interrupted
	case ran && a.done() && (cut || status != 0):
		a.notice(msg.DoneFileFound.With("path", a.spec.DoneFile))
		result.ExitCode = 0
	case cut: // even if the job answered the signal with status 0, its work is not done
		a.cutShort(ctx, result)
	case err != nil:
		result.Ending, result.Problem = event.NotStarted, msg.From(err)
		result.ExitCode = result.Problem.Status()
	case !ran:
		result.Ending, result.ExitCode = event.SetupFailed, max(status, 1)
		a.noteFailure(result, true)
	case status != 0:
		a.noteFailure(result, took < atOnce)
	}

	if moment := checkpoint.AfterFailure; ran {
		if result.Succeeded() {
			moment = checkpoint.AfterSuccess
		}
		if err := a.saveLast(life, moment); err != nil {
			result.Problem = msg.LastCheckpointFailed.With("instance", a.spec.Instance, "detail", err)
		}
		result.Partial = a.partial && moment == checkpoint.AfterSuccess
	}
	return result
}

// mayBeSignalled reports whether a job that ended so may only have been quicker than the agent to hear of its eviction.
func (a *agent) mayBeSignalled(status int) bool {
	return a.spec.batch() != nil || a.spec.Spot || a.spec.Shared == nil && status > 128
}

func (a *agent) done() bool {
	return a.spec.DoneFile != "" && exists(resolve(a.Home, a.spec.Dir, a.spec.DoneFile))
}

func (a *agent) noteFailure(result *event.Finished, early bool) {
	if result.Tail = a.tail(); early && a.spec.Hold > 0 && a.spec.canStop() && !a.spec.Keep {
		result.HoldUntil = a.Now().Add(a.spec.Hold)
	}
}

// cutShort records why the job's context ended.
func (a *agent) cutShort(ctx context.Context, result *event.Finished) {
	switch {
	case a.folder.asked(Stop):
		result.Ending, result.ExitCode = event.Interrupted, msg.StatusInterrupted
	case limitOf(ctx) != nil:
		result.Ending, result.ExitCode, result.Limit = event.Limited, msg.StatusGaveUp, limitOf(ctx)
	case a.folder.asked(Move):
		result.Ending, result.ExitCode = event.Moved, msg.StatusInterrupted
	case errors.Is(context.Cause(ctx), errTimeLimit):
		result.Ending, result.ExitCode = event.TimeLimit, msg.StatusGaveUp
	default:
		result.Ending, result.ExitCode = event.Terminated, msg.StatusFailed
	}
}

// run runs the job with its periodic checkpoints. started is called once the setup is through.
func (a *agent) run(life, ctx context.Context, started func()) (int, error) {
	spec := a.spec
	if err := os.MkdirAll(spec.Dir, 0o755); err != nil {
		return 0, err
	}
	resumeFrom, err := a.prepareCheckpoints(ctx)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return 0, err
	}
	job := Job{
		Dir: spec.Dir, Command: spec.Command, Setup: spec.Setup, CondaDir: spec.CondaDir, Log: a.jobLog,
		Defaults: cacheVariables(a.Home, spec.CacheDir), Env: append(a.variables(resumeFrom), spec.Env...),
	}
	if first := a.meter.read(a.Now()).First(); first.Reason != nil {
		job.Grace = min(max(first.reserve()/3, time.Second), stopGrace)
	}
	if resumeFrom != "" && len(spec.ResumeCommand) > 0 {
		job.Command = spec.ResumeCommand
	} else if spec.Script != "" {
		if job.Command, err = a.scriptCommand(); err != nil {
			return 0, err
		}
	}
	if spec.Shared != nil {
		cleanUp, err := a.fitToSite(life, &job)
		if err != nil {
			return 0, err
		}
		defer cleanUp()
	}

	saving, stopSaving := context.WithCancel(life)
	var saver sync.WaitGroup
	defer saver.Wait()
	defer stopSaving()
	// A machine that is going down may not leave the job its time to end, so what there is goes at once.
	hurry := make(chan struct{}, 1)
	defer context.AfterFunc(ctx, func() {
		if spec.Shared == nil && !a.folder.asked(Stop) && !a.folder.asked(Move) && limitOf(ctx) == nil {
			nudge(hurry)
		}
	})()
	job.Started = func() {
		started()
		a.unsavedSince = time.Now()
		a.emit(&event.Started{Dir: spec.Dir, Devices: a.devices, ResumeFrom: resumeFrom})
		saver.Go(func() { a.savePeriodically(saving, hurry) })
	}
	return a.RunJob(ctx, job)
}

func (a *agent) cardCount() int { return strings.Count(a.devices, ",") + 1 }

func (a *agent) variables(resumeFrom string) []string {
	env := []string{
		// In PCI order, CUDA's indices are NVML's.
		"CUDA_VISIBLE_DEVICES=" + a.devices, "CUDA_DEVICE_ORDER=PCI_BUS_ID", "NUM_GPUS=" + strconv.Itoa(a.cardCount()),
		"PYTHONUNBUFFERED=1", "SNIPE_RUN=" + a.spec.Origin.RunID, "SNIPE_ATTEMPT=" + strconv.Itoa(a.spec.Origin.Attempt),
	}
	if a.spec.Checkpoint != "" {
		env = append(env, "SNIPE_CHECKPOINT_DIR="+a.sourceAt(a.spec.Checkpoint).Dir)
	}
	if a.spec.MeanLife > 0 {
		env = append(env, "SNIPE_CHECKPOINT_SECONDS="+strconv.Itoa(int(a.interval().Seconds())))
	}
	if resumeFrom != "" {
		env = append(env, "SNIPE_RESUME_FROM="+resumeFrom)
	}
	return env
}

// scriptCommand writes the user's script out. It is given to its interpreter by name,
// because a home folder may be mounted without the right to execute.
func (a *agent) scriptCommand() ([]string, error) {
	path, interpreter := a.folder.path("script"), []string{shellPath()}
	if first, _, _ := strings.Cut(a.spec.Script, "\n"); strings.HasPrefix(first, "#!") && len(first) > 2 {
		interpreter = strings.Fields(first[2:])
	}
	return append(append(interpreter, path), a.spec.Command...), os.WriteFile(path, []byte(a.spec.Script), 0o600)
}
