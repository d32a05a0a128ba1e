package pool

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const longestSetupTest = time.Hour

// setupTest is --rehearse. It boots the user's instance without a GPU, sends the job's files and runs its install and its setup.
// That is a run of its own, which is over before the job's run begins.
type setupTest struct{ *session }

// perform returns an error if the job's run should not begin.
func (t setupTest) perform(ctx context.Context) error {
	instances := t.run.Job.Instances
	startsAtOnce := slices.ContainsFunc(instances, func(id string) bool { return slices.Contains(t.run.Pool.AlreadyOn, id) })
	if !t.run.Job.Rehearse || startsAtOnce {
		return nil
	}
	for _, instance := range instances {
		test, err := t.runOn(ctx, instance)
		if err != nil {
			return err
		}
		if err := t.judge(test, instance); err != nil {
			return err
		}
	}
	t.run.Created = t.env.Now() // the time is not the hunt's
	return nil
}

func (t setupTest) runOn(ctx context.Context, instance string) (*model.State, error) {
	env := *t.env
	env.StopOnInterrupt = true
	opened, err := newSession(&env, t.jobOn(instance), t.run.Pool.Config)
	if err != nil {
		return nil, err
	}
	s := newSupervisor(opened)
	defer s.close()
	if err := (preflight{supervisor: s}).check(ctx); err != nil {
		return nil, err
	}
	_, err = s.launch(ctx)
	return s.run, err
}

func (t setupTest) jobOn(instance string) job.Job {
	j := job.Job{
		Rehearses: new(t.work.Uploads.Spared()), Name: "rehearse-" + t.run.Name, Fresh: true,
		Command: []string{"true"}, Setup: t.run.Job.Setup, Workdir: t.run.Job.Workdir, RemoteDir: t.run.Job.RemoteDir,
		Data: t.run.Job.Data, Store: t.run.Job.Store, Bandwidth: t.run.Job.Bandwidth, Cwd: t.run.Job.Cwd,
		Install: t.run.Job.Install, Caches: t.run.Job.Caches, Mainland: t.run.Job.Mainland,
		Request: job.Request{On: t.run.Pool.Markets, Instances: []string{instance}, Timeout: market.UsualBootTime, MaxTime: longestSetupTest, Unguarded: t.run.Job.Unguarded},
		Private: job.Private{Env: append(slices.Clone(t.run.Job.Env), protocol.RehearsalVariable), Notify: t.run.Job.Notify},
	}
	if j.RemoteDir == "" && j.Workdir != "" {
		j.RemoteDir = path.Join("snipe", t.run.Name)
	}
	return j
}

// judge returns an error if the setup failed by its own fault, or if the instance is not known to be stopped again.
// Otherwise the hunt may begin.
func (t setupTest) judge(test *model.State, instance string) error {
	var result *event.Finished
	if a := test.Attempt(); a != nil {
		result = a.Result
	}
	switch outcome := test.Outcome; {
	case test.StopRequested:
		return msg.Interrupted.With()
	case test.Closed.IsZero(), test.Pool.Order != nil && len(test.Pool.Order.Doubts) > 0:
		return msg.RehearsalUnfinished.With("instance", instance, "run", test.ID)
	case outcome.Succeeded():
		t.log.Notice(msg.Rehearsed.With("instance", instance))
	case result == nil || result.Ending != event.SetupFailed:
		t.log.Warn(msg.RehearsalProvesNothing.With("instance", instance, "reason", cmp.Or(outcome.Reason, msg.RehearsalCutShort.With())))
	case excuseFor(result) != nil:
		t.log.Warn(msg.RehearsalProvesNothing.With("instance", instance, "reason", excuseFor(result)))
	default:
		return msg.RehearsalFailed.With("instance", instance, "status", result.ExitCode, "run", test.ID)
	}
	return nil
}

var (
	lacksGPU = regexp.MustCompile(`(?i)nvidia-smi|libcuda\.so|libnvidia-ml|no nvidia driver|no cuda[- ](gpus|capable|runtime)|` +
		`cuda (is )?(not |un)available|cuda driver|TORCH_CUDA_ARCH_LIST|cuda\.is_available`)
	lacksMemory = regexp.MustCompile(`(?i)\bkilled\b|MemoryError|out of memory|cannot allocate memory|memory exhausted`)
)

// excuseFor returns why a setup may have failed only because of the mode, or nil.
// It reads the last lines alone: those before may speak of GPUs and have done no harm.
func excuseFor(result *event.Finished) *msg.Message {
	const sigkill, lastLines = 128 + 9, 4
	lines := strings.Split(strings.TrimSpace(result.Tail), "\n")
	switch end := strings.Join(lines[max(len(lines)-lastLines, 0):], "\n"); {
	case lacksGPU.MatchString(end):
		return msg.SetupNeedsGPU.With()
	case result.ExitCode == sigkill, lacksMemory.MatchString(end):
		return msg.SetupNeedsMemory.With()
	}
	return nil
}
