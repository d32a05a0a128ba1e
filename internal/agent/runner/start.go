package runner

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/activity"
	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/agent/poll"
	"github.com/gpu-snipe/snipe/internal/agent/profile"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// run runs the job with its periodic checkpoints. started is called once the setup is through.
func (a *agent) run(life, ctx context.Context, started func()) (int, error) {
	spec := a.spec
	if err := os.MkdirAll(spec.Dir, 0o755); err != nil {
		return 0, err
	}
	// The login comes first, because the restore may need a proxy that only the profile names.
	shell, err := a.openShell(ctx)
	if err != nil {
		return 0, err
	}
	defer shell.Close()
	resumeFrom, err := a.prepareFiles(ctx)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return 0, err
	}
	job := a.newJob(shell)
	job.Defaults, job.Env = cacheVariables(a.Home, spec.CacheDir), append(a.variables(resumeFrom), spec.Env...)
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

	job.Started = func() {
		a.noteProgress(jobProgress{Began: a.Now()})
		started()
		a.events.Emit(&event.Started{Dir: spec.Dir, Devices: a.devices, ResumeFrom: resumeFrom})
	}
	return a.supervise(life, ctx, job, a.RunJob)
}

// newJob has what a job that is started and one that is adopted have in common.
func (a *agent) newJob(shell jobshell.Shell) jobshell.Job {
	job := jobshell.Job{
		Folder: a.folder, Dir: a.spec.Dir, Command: a.spec.Command, Setup: a.spec.Setup, Shell: shell,
		Notice: a.events.Notice, Alert: a.alert, CardsBusy: a.cardsBusy,
	}
	if first := a.limits.left(a.Now()); first.Reason != nil {
		job.Grace = min(max(first.Reserve()/3, time.Second), jobshell.StopGrace)
	}
	return job
}

// supervise saves a job's checkpoints from its start, for as long as run sees to it.
func (a *agent) supervise(life, ctx context.Context, job jobshell.Job, run func(context.Context, jobshell.Job) (int, error)) (int, error) {
	saving, stopSaving := context.WithCancel(life)
	var saves sync.WaitGroup
	defer saves.Wait()
	defer stopSaving()
	// A machine that is going down may not leave the job its time to end, so what there is goes at once.
	hurry := make(chan struct{}, 1)
	defer context.AfterFunc(ctx, func() {
		signalled := !a.folder.Asked(protocol.Stop) && !a.folder.Asked(protocol.Move) && limitOf(ctx) == nil
		if a.spec.Shared == nil && signalled {
			poll.Nudge(hurry)
		}
	})()
	started := job.Started
	job.Started = func() {
		started()
		a.unsavedSince = time.Now()
		saves.Go(func() { a.savePeriodically(saving, hurry) })
	}
	status, err := run(ctx, job)
	if life.Err() == nil {
		a.noteExit(status, err)
	}
	return status, err
}

// alert warns in the terminal and in the chat.
func (a *agent) alert(m *msg.Message) {
	warning := &event.Warning{Message: m}
	a.announce(&a.background, warning, warning)
}

// cardsBusy reports whether one of the job's cards is known to be working.
func (a *agent) cardsBusy(ctx context.Context) bool {
	reading, _ := a.Lab.Read(ctx, false) // a failed read has no cards
	return slices.ContainsFunc(reading.Cards, func(card gpu.Card) bool { return a.wasGiven(card) && activity.CardWorks(card, 0) })
}

func (a *agent) wasGiven(card gpu.Card) bool {
	return slices.ContainsFunc(a.cards, func(given gpu.Card) bool { return given.Key() == card.Key() })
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
	path, interpreter := a.folder.Path("script"), []string{profile.Bash()}
	if first, _, _ := strings.Cut(a.spec.Script, "\n"); strings.HasPrefix(first, "#!") && len(first) > 2 {
		interpreter = strings.Fields(first[2:])
	}
	return append(append(interpreter, path), a.spec.Command...), os.WriteFile(path, []byte(a.spec.Script), 0o600)
}
