// Package slurm drives Slurm through sbatch, squeue, sinfo and scancel.
// It reads their -o formats, which unlike their JSON are the same in every release.
package slurm

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/provider"
)

// Driver returns the driver `slurm`.
func Driver() provider.Driver {
	return provider.Driver{Name: "slurm", OpenScheduler: func(run provider.Runner) provider.Scheduler { return slurm{run} }}
}

type slurm struct{ run provider.Runner }

// read runs a shell line that is safe to repeat.
func (s slurm) read(ctx context.Context, line string) (provider.Output, error) {
	// A profile's SQUEUE_PARTITION and its like would hide jobs.
	const plain = `unset $(env | grep -oE '^S(QUEUE|INFO|CANCEL)_[A-Z0-9_]*'); `
	out, err := s.run(ctx, plain+line, "")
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

// noNodes is what a test says both of a job that no node could run, and of one whose nodes are down, drained or reserved.
var noNodes = regexp.MustCompile(`(?i)node configuration is not available|required node not available`)

// Check lets a job pass that may only have to wait for its nodes. If none could ever run it, its submission is refused.
func (s slurm) Check(ctx context.Context, batch provider.Batch) error {
	_, err := s.sbatch(ctx, batch, "--test-only")
	if err != nil && noNodes.MatchString(err.Error()) {
		if cluster, clusterErr := s.readCluster(ctx, optionsOf(batch)); clusterErr != nil || cluster.outage {
			return clusterErr
		}
	}
	if err != nil && !provider.Undone(err) {
		return provider.Errorf(provider.ErrUnavailable, "%v", err)
	}
	return err
}

// Preview implements [provider.Previewer].
func (s slurm) Preview(ctx context.Context, batch provider.Batch) (provider.Allocation, error) {
	stated := optionsOf(batch)
	cluster, err := s.readCluster(ctx, stated)
	return provider.Allocation{Time: cluster.timeLimit(stated), GPUs: cmp.Or(stated.gpus(), batch.GPUs)}, err
}

var (
	// The reply is the id, or id;cluster. A cluster's wrapper may print more around it.
	submitted = regexp.MustCompile(`(?m)^(?:Submitted batch job )?([1-9]\d*)(?:(?:;| on cluster )(\S+))?\s*$`)
	// The controller may have taken a job whose client gave up on it.
	unheard = regexp.MustCompile(`(?i)timed out|socket|connect|zero bytes|temporarily`)
)

func (s slurm) Submit(ctx context.Context, batch provider.Batch) (string, error) {
	reply, err := s.sbatch(ctx, batch, "--parsable")
	if err != nil {
		return "", err
	}
	if match := submitted.FindStringSubmatch(reply); match != nil {
		return jobID{match[1], match[2]}.String(), nil
	}
	return "", provider.Errorf(provider.ErrOutcomeUnknown, "sbatch answered %.200q", reply)
}

func (s slurm) sbatch(ctx context.Context, batch provider.Batch, mode string) (string, error) {
	script, err := script(batch)
	if err != nil {
		return "", err
	}
	cluster, err := s.readCluster(ctx, optionsOf(batch))
	if err != nil {
		return "", err
	}
	model, err := cluster.fit(batch)
	if err != nil {
		return "", err
	}
	out, err := s.run(ctx, commandLine(batch, mode, model), script)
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

func (slurm) Directives(script string) []string { return shell.Directives(script, "#SBATCH") }

func (slurm) Hooks(batch provider.Batch) provider.Hooks {
	// Inside a job, SLURM_CLUSTERS may name other clusters than the one that runs it.
	const here = "unset SLURM_CLUSTERS; "
	hooks := provider.Hooks{Warns: true}
	if !optionsOf(batch).has("no-requeue") {
		hooks.Requeue = here + `scontrol requeue "$SLURM_JOB_ID"`
	}
	if batch.Nodes > 1 {
		// Since 22.05 srun does not inherit the job's CPUs per task.
		hooks.Spread = fmt.Sprintf(`srun --nodes=%d --ntasks-per-node=1 ${SLURM_CPUS_PER_TASK:+--cpus-per-task=$SLURM_CPUS_PER_TASK} --export=ALL --kill-on-bad-exit=1 `+
			`sh -c 'export NODE_RANK=$SLURM_NODEID PET_NODE_RANK=$SLURM_NODEID; exec "$@"' sh`, batch.Nodes)
		// srun would answer a SIGTERM of its own by killing its tasks outright.
		hooks.Terminate = here + `scancel --signal=TERM "$SLURM_JOB_ID"`
	}
	return hooks
}
