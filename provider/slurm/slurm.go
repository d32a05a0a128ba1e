// Package slurm drives Slurm through sbatch, squeue, sinfo and scancel.
// It reads their -o formats, which unlike their JSON are the same in every release.
package slurm

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/provider"
)

// Driver returns the driver `slurm`.
func Driver() provider.Driver {
	return provider.Driver{Name: "slurm", OpenScheduler: func(run provider.Runner) provider.Scheduler { return slurm{run} }}
}

type slurm struct{ run provider.Runner }

// read runs a command that changes nothing.
func (s slurm) read(ctx context.Context, argv ...string) (provider.Output, error) {
	// A profile's SQUEUE_PARTITION and its like would hide jobs.
	const plain = `unset $(env | grep -oE '^S(QUEUE|INFO|CANCEL)_[A-Z0-9_]*'); `
	out, err := s.run(ctx, plain+shell.Quote(argv...), "")
	switch {
	case err != nil:
		return out, provider.Errorf(provider.ErrUnavailable, "%v", err)
	case out.Status == 127:
		return out, provider.Errorf(provider.ErrRefused, "%s", out.Stderr)
	case out.Status != 0:
		return out, provider.Errorf(provider.ErrUnavailable, "%s", out.Stderr)
	}
	return out, nil
}

func (s slurm) Check(ctx context.Context, batch provider.Batch) error {
	_, err := s.sbatch(ctx, batch, "--test-only")
	if err != nil && !provider.Undone(err) {
		return provider.Errorf(provider.ErrUnavailable, "%v", err)
	}
	return err
}

var (
	// The reply is the id, or id;cluster. A site's wrapper may print more around it.
	submitted = regexp.MustCompile(`(?m)^(?:Submitted batch job )?([1-9]\d*)(?:;\S+)?\s*$`)
	jobID     = regexp.MustCompile(`^[1-9]\d*$`)
	// The controller may have taken a job whose client gave up on it.
	unheard = regexp.MustCompile(`(?i)timed out|socket|connect|zero bytes|temporarily`)
)

func (s slurm) Submit(ctx context.Context, batch provider.Batch) (string, error) {
	reply, err := s.sbatch(ctx, batch, "--parsable")
	if err != nil {
		return "", err
	}
	if match := submitted.FindStringSubmatch(reply); match != nil {
		return match[1], nil
	}
	return "", provider.Errorf(provider.ErrOutcomeUnknown, "sbatch answered %.200q", reply)
}

func (s slurm) sbatch(ctx context.Context, batch provider.Batch, mode string) (string, error) {
	model, err := s.fit(ctx, batch)
	if err != nil {
		return "", err
	}
	script, err := script(batch, model)
	if err != nil {
		return "", err
	}
	// What snipe depends on goes on the command line, which beats directives and SBATCH_* variables.
	argv := []string{"sbatch", mode, "--job-name=" + batch.Name, "--output=" + batch.Log, "--error=" + batch.Log, "--open-mode=append"}
	if batch.Warning > 0 {
		argv = append(argv, fmt.Sprintf("--signal=B:USR1@%.0f", batch.Warning.Seconds()))
	}
	out, err := s.run(ctx, shell.Quote(argv...), script)
	switch {
	case err != nil:
		return "", provider.Errorf(provider.ErrOutcomeUnknown, "%v", err)
	case out.Status == 0:
		return out.Stdout, nil
	case unheard.MatchString(out.Stderr), strings.TrimSpace(out.Stderr) == "":
		return "", provider.Errorf(provider.ErrOutcomeUnknown, "sbatch: status %d: %s", out.Status, out.Stderr)
	case strings.Contains(out.Stderr, "MaxSubmit"):
		return "", provider.Errorf(provider.ErrNoCapacity, "%s", out.Stderr)
	}
	return "", provider.Errorf(provider.ErrRefused, "%s", out.Stderr)
}

var (
	evicted = []string{"TIMEOUT", "PREEMPTED", "NODE_FAIL", "BOOT_FAIL"}
	failed  = []string{"FAILED", "OUT_OF_MEMORY", "DEADLINE"}
	pending = []string{"PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_HOLD"}
	// Slurm accepts such jobs, and keeps them pending for ever.
	hopeless = regexp.MustCompile(`PartitionTimeLimit|PartitionNodeLimit|PartitionConfig|BadConstraints|DependencyNeverSatisfied|PerJob`)
)

func (s slurm) Job(ctx context.Context, id, name string) (provider.Job, error) {
	// By name even if the id is known: squeue fails on an id that it has forgotten, and ids are used again.
	out, err := s.read(ctx, "squeue", "--all", "-h", "-t", "all", "-n", name, "-o", "%i|%T|%r")
	if err != nil {
		return provider.Job{}, err
	}
	var found *provider.Job
	for line := range strings.Lines(out.Stdout) {
		cells := strings.SplitN(strings.TrimSpace(line), "|", 3)
		matches := len(cells) == 3 && jobID.MatchString(cells[0]) && (id == "" || id == cells[0])
		if matches && (found == nil || found.State.Over()) {
			found = new(jobOf(cells[0], cells[1], cells[2]))
		}
	}
	if found == nil {
		return provider.Job{}, provider.Errorf(provider.ErrNotFound, "squeue does not list %s", name)
	}
	return *found, nil
}

func jobOf(id, status, reason string) provider.Job {
	job := provider.Job{ID: id, State: provider.JobRunning, Status: status}
	if reason != "None" {
		job.Reason = reason
	}
	switch {
	case slices.Contains(pending, status):
		job.State, job.Hopeless = provider.JobPending, hopeless.MatchString(reason)
	case slices.Contains(evicted, status):
		job.State = provider.JobEvicted
	case slices.Contains(failed, status):
		job.State = provider.JobFailed
	case status == "COMPLETED":
		job.State = provider.JobEnded
	case status == "CANCELLED":
		job.State = provider.JobCancelled
	}
	return job
}

func (s slurm) Cancel(ctx context.Context, id string) error {
	if !jobID.MatchString(id) {
		return provider.Errorf(provider.ErrRefused, "%q is not a job id", id)
	}
	_, err := s.read(ctx, "scancel", id)
	return err
}

func (slurm) Directives(script string) []string { return shell.Directives(script, "#SBATCH") }

func (slurm) Hooks(batch provider.Batch) provider.Hooks {
	hooks := provider.Hooks{Requeue: `scontrol requeue "$SLURM_JOB_ID"`, Warns: true}
	if batch.Nodes > 1 {
		// Since 22.05 srun does not inherit the job's CPUs per task.
		hooks.Spread = fmt.Sprintf(`srun --nodes=%d --ntasks-per-node=1 ${SLURM_CPUS_PER_TASK:+--cpus-per-task=$SLURM_CPUS_PER_TASK} --export=ALL --kill-on-bad-exit=1 `+
			`sh -c 'export NODE_RANK=$SLURM_NODEID PET_NODE_RANK=$SLURM_NODEID; exec "$@"' sh`, batch.Nodes)
		// srun would answer a SIGTERM of its own by killing its tasks outright.
		hooks.Terminate = `scancel --signal=TERM "$SLURM_JOB_ID"`
	}
	return hooks
}
