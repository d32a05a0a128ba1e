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

	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/agent/poll"
	"github.com/gpu-snipe/snipe/internal/agent/profile"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// run runs the job with its periodic checkpoints. started is called once the setup is through.
func (w *worker) run(life, ctx context.Context, started func()) (int, error) {
	spec := w.spec
	if err := os.MkdirAll(spec.Dir, 0o755); err != nil {
		return 0, err
	}
	// The login comes first, because the restore may need a proxy that only the profile names.
	shell, err := w.login.openShell(ctx)
	if err != nil {
		return 0, err
	}
	defer func() { shell.Close() }()
	if status, err := w.prepareMachine(life, ctx, &shell); status != 0 || err != nil {
		return status, err
	}
	resumeFrom, err := w.prepareFiles(ctx)
	err = cmp.Or(err, ctx.Err())
	if err != nil {
		return 0, err
	}
	job := w.newJob(shell)
	job.Defaults, job.Env = cacheVariables(w.Home, spec.CacheDir), w.environment(shell, resumeFrom)
	if resumeFrom != "" && len(spec.ResumeCommand) > 0 {
		job.Command = spec.ResumeCommand
	} else if spec.Script != "" {
		job.Command, err = w.scriptCommand()
		if err != nil {
			return 0, err
		}
	}
	if spec.Shared != nil {
		cleanUp, err := w.sharedHost.fit(life, &job)
		if err != nil {
			return 0, err
		}
		defer cleanUp()
		defer w.stalls.watch()()
	}

	job.Started = func() {
		w.noteProgress(jobProgress{Began: w.Now()})
		started()
		if !spec.Prepares {
			w.events.Emit(&event.Started{Dir: spec.Dir, Devices: w.cards.devices, ResumeFrom: resumeFrom})
		}
	}
	return w.supervise(life, ctx, job, newMonitor(w, w.folder.Log().End(), resumeFrom != ""), w.RunJob)
}

// newJob has what a job that is started and one that is adopted have in common.
func (w *worker) newJob(shell jobshell.Shell) jobshell.Job {
	return jobshell.Job{
		Folder: w.folder, Dir: w.spec.Dir, Command: w.spec.Command, Setup: w.spec.Setup, Shell: shell,
		Notice: w.events.Notice, Alert: w.alert, CardsBusy: w.cards.busy, Grace: w.limits.grace(w.Now()),
	}
}

// supervise saves a job's checkpoints and reads its metrics from its start, for as long as run sees to it.
func (w *worker) supervise(life, ctx context.Context, job jobshell.Job, monitor *monitor, run func(context.Context, jobshell.Job) (int, error)) (int, error) {
	saving, stopSaving := context.WithCancel(life)
	var saves sync.WaitGroup
	defer monitor.read(true)
	defer saves.Wait()
	defer stopSaving()
	// A machine that is going down may not leave the job its time to end, so what there is goes at once.
	hurry := make(chan struct{}, 1)
	defer context.AfterFunc(ctx, func() {
		signalled := !w.folder.Asked(protocol.Stop) && !w.folder.Asked(protocol.Move) && limitOf(ctx) == nil
		if w.spec.Shared == nil && signalled {
			poll.Nudge(hurry)
		}
	})()
	started := job.Started
	job.Started = func() {
		started()
		w.saver.unsavedSince = time.Now()
		saves.Go(func() { w.saver.savePeriodically(saving, hurry) })
		saves.Go(func() { monitor.watch(saving) })
		w.background.Go(func() { w.sendReports(saving) })
	}
	status, err := run(ctx, job)
	if life.Err() == nil {
		w.noteExit(status, err)
	}
	return status, err
}

// environment returns the variables that override the login's.
func (w *worker) environment(shell jobshell.Shell, resumeFrom string) []string {
	_, mirror := w.login.mainlandWay(shell)
	return slices.Concat(w.variables(resumeFrom), mirror, w.spec.Env)
}

func (w *worker) variables(resumeFrom string) []string {
	env := []string{
		// In PCI order, CUDA's indices are NVML's.
		"CUDA_VISIBLE_DEVICES=" + w.cards.devices, "CUDA_DEVICE_ORDER=PCI_BUS_ID", "NUM_GPUS=" + strconv.Itoa(w.cards.count()),
		"PYTHONUNBUFFERED=1", "SNIPE_RUN=" + w.spec.Origin.RunID, "SNIPE_ATTEMPT=" + strconv.Itoa(w.spec.Origin.Attempt),
	}
	if w.spec.Checkpoint != "" {
		env = append(env, "SNIPE_CHECKPOINT_DIR="+w.sourceAt(w.spec.Checkpoint).Dir)
	}
	if w.spec.MeanLife > 0 {
		env = append(env, "SNIPE_CHECKPOINT_SECONDS="+strconv.Itoa(int(w.saver.interval().Seconds())))
	}
	if resumeFrom != "" {
		env = append(env, "SNIPE_RESUME_FROM="+resumeFrom)
	}
	return env
}

// scriptCommand writes the user's script out. It is given to its interpreter by name,
// because a home folder may be mounted without the right to execute.
func (w *worker) scriptCommand() ([]string, error) {
	path, interpreter := w.folder.Path("script"), []string{profile.Bash()}
	if first, _, _ := strings.Cut(w.spec.Script, "\n"); strings.HasPrefix(first, "#!") && len(first) > 2 {
		interpreter = strings.Fields(first[2:])
	}
	return append(append(interpreter, path), w.spec.Command...), os.WriteFile(path, []byte(w.spec.Script), 0o600)
}

// prepareMachine proves the store, brings the data from it, and installs. It returns the status of an install that has failed.
// After an install it logs in anew, because that may have changed the profile.
func (w *worker) prepareMachine(life, ctx context.Context, shell *jobshell.Shell) (status int, err error) {
	// A job that has the store only for its caches can do without.
	onlyCaches := len(w.spec.Caches) > 0 && w.spec.Checkpoint == "" && w.spec.Output == "" && len(w.spec.Data) == 0 && !w.spec.Spot && w.spec.Trials == nil
	if proven := w.spec.Trial != nil; w.store != nil && !onlyCaches && !proven {
		if err := w.proveStore(ctx); err != nil {
			return 0, msg.StoreUnusableThere.With("store", w.spec.Store.URL, "detail", err)
		}
	}
	if err := w.restorer.fetchData(ctx); err != nil {
		return 0, err
	}
	status, changed, err := (&installer{worker: w}).ensure(life, ctx, *shell)
	if changed && status == 0 && err == nil {
		shell.Close()
		*shell, err = w.login.openShell(ctx)
	}
	return status, err
}

// prepareFiles brings the checkpoint and the earlier results from the store. It returns what the job should resume from, if anything.
func (w *worker) prepareFiles(ctx context.Context) (resumeFrom string, err error) {
	if err := w.outputs.noteBaseline(); err != nil {
		return "", err
	}
	if w.spec.Checkpoint != "" {
		source := w.sourceAt(w.spec.Checkpoint)
		if err := protocol.RefuseStoreInside(source, w.storeDir()); err != nil {
			return "", err
		}
		resumeFrom, err = w.restorer.restore(ctx, source)
		if err != nil {
			return "", err
		}
	}
	return resumeFrom, w.outputs.restoreResults(ctx)
}
