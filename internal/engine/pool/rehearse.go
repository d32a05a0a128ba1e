package pool

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// A rehearsal boots the user's instance without a GPU, sends the job's files and runs its setup.
// It is a run of its own, which is over before the job's run begins.

const longestRehearsal = time.Hour

func (c *controller) checkRehearsable(m *market) error {
	if c.Job.Rehearse && !provider.Has[provider.CPUStarter](m.Provider) {
		return msg.Unsupported.With("account", m.Name, "flag", "--rehearse")
	}
	return nil
}

// spared returns the paths that sending the work directory leaves alone.
func (c *controller) spared() job.Rehearsal {
	return *cmp.Or(c.Job.Rehearses, &job.Rehearsal{Checkpoint: c.Job.Checkpoint, Output: c.Job.Output})
}

// rehearse returns an error if the job's run should not begin.
func (c *controller) rehearse(ctx context.Context) error {
	if !c.Job.Rehearse {
		return nil
	}
	for _, instance := range c.Job.Instances {
		if slices.Contains(c.AlreadyOn, instance) { // the job starts there at once
			return nil
		}
	}
	env := *c.env
	env.StopOnInterrupt = true
	for _, instance := range c.Job.Instances {
		rehearsal, err := newRun(&env, c.rehearsalOn(instance), c.Config)
		if err != nil {
			return err
		}
		if err = rehearsal.preflight(ctx, false); err == nil {
			_, err = rehearsal.launch(ctx)
		}
		if rehearsal.close(); err != nil {
			return err
		}
		if err := c.judgeRehearsal(rehearsal.State, instance); err != nil {
			return err
		}
	}
	c.Created = c.env.Now() // the time is not the hunt's
	return nil
}

func (c *controller) rehearsalOn(instance string) job.Job {
	j := job.Job{
		Rehearses: new(c.spared()), Name: "rehearse-" + c.Name, Fresh: true,
		Command: []string{"true"}, Setup: c.Job.Setup, Workdir: c.Job.Workdir, RemoteDir: c.Job.RemoteDir,
		Data: c.Job.Data, Store: c.Job.Store, Bandwidth: c.Job.Bandwidth, Cwd: c.Job.Cwd,
		Request: job.Request{On: c.Markets, Instances: []string{instance}, Timeout: usualBootTime, MaxTime: longestRehearsal, Unguarded: c.Job.Unguarded},
		Private: job.Private{Env: append(slices.Clone(c.Job.Env), "SNIPE_REHEARSAL=1"), Notify: c.Job.Notify},
	}
	if j.RemoteDir == "" && j.Workdir != "" {
		j.RemoteDir = path.Join("snipe", c.Name)
	}
	return j
}

func (c *controller) announceRehearsal() {
	for _, m := range c.markets {
		if starter, ok := provider.As[provider.CPUStarter](m.Provider); ok {
			c.notice(msg.Rehearsing.With("run", c.Name, "instance", c.Job.Instances, "price", starter.CPUPrice(), "duration", longestRehearsal))
		}
	}
}

// judgeRehearsal lets the hunt begin unless the setup is at fault, or the instance is not known to be as it was.
func (c *controller) judgeRehearsal(rehearsal *model.State, instance string) error {
	var result *event.Finished
	if a := rehearsal.Attempt(); a != nil {
		result = a.Result
	}
	switch outcome := rehearsal.Outcome; {
	case rehearsal.StopRequested:
		return msg.Interrupted.With()
	case rehearsal.Closed.IsZero(), rehearsal.Intent != nil && len(rehearsal.Intent.Doubts) > 0:
		return msg.RehearsalUnfinished.With("instance", instance, "run", rehearsal.ID)
	case outcome.Succeeded():
		c.notice(msg.Rehearsed.With("instance", instance))
	case result == nil || result.Ending != event.SetupFailed:
		c.warn(msg.RehearsalProvesNothing.With("instance", instance, "reason", cmp.Or(outcome.Reason, msg.RehearsalCutShort.With())))
	case excuseFor(result) != nil:
		c.warn(msg.RehearsalProvesNothing.With("instance", instance, "reason", excuseFor(result)))
	default:
		return msg.RehearsalFailed.With("instance", instance, "status", result.ExitCode, "run", rehearsal.ID)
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
