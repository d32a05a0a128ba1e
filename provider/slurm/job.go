package slurm

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/provider"
)

// jobID is a job's number, and its cluster if it was sent with --clusters. Another cluster has another job of that number.
type jobID struct{ number, cluster string }

var jobNumber = regexp.MustCompile(`^[1-9]\d*$`)

// String writes the id as sbatch --parsable does: 41, or 41;cluster.
func (id jobID) String() string { return strings.TrimSuffix(id.number+";"+id.cluster, ";") }

func parseJobID(text string) jobID {
	number, cluster, _ := strings.Cut(text, ";")
	return jobID{number, cluster}
}

// command returns the shell line that runs one of Slurm's commands on the job's cluster.
func (id jobID) command(argv ...string) string {
	if id.cluster != "" {
		argv = slices.Insert(argv, 1, "--clusters="+id.cluster)
	}
	return shell.Quote(argv...)
}

// Job goes by name even if the id is known: squeue fails on an id that it has forgotten, and ids are used again.
func (s slurm) Job(ctx context.Context, id, name string) (provider.Job, error) {
	known := parseJobID(id)
	return s.find(ctx, known.command("squeue"), known, name)
}

// Find implements [provider.Finder].
func (s slurm) Find(ctx context.Context, batch provider.Batch) (provider.Job, error) {
	// With its header, squeue names each cluster that it was sent to.
	return s.find(ctx, "squeue "+clustersFlag(optionsOf(batch)), jobID{}, batch.Name)
}

// listing is a job's row in squeue.
type listing struct {
	id                         jobID
	status, reason, partitions string
	nodes                      int
}

// find returns the job of that name, and of that number unless it is empty. One that is not over goes first.
func (s slurm) find(ctx context.Context, squeue string, known jobID, name string) (provider.Job, error) {
	out, err := s.read(ctx, squeue+" "+shell.Quote("--all", "-t", "all", "-n", name, "-o", "%i|%T|%D|%P|%r"))
	if err != nil {
		return provider.Job{}, err
	}
	var found *listing
	cluster := known.cluster
	for line := range strings.Lines(out.Stdout) {
		line = strings.TrimSpace(line)
		if heading, ok := strings.CutPrefix(line, "CLUSTER: "); ok && known.number == "" {
			cluster = heading
		}
		cells := strings.SplitN(line, "|", 5)
		matches := len(cells) == 5 && jobNumber.MatchString(cells[0]) && cmp.Or(known.number, cells[0]) == cells[0]
		if matches && (found == nil || stateOf(found.status).Over()) {
			nodes, _ := strconv.Atoi(cells[2]) // 0 fits every partition
			found = &listing{id: jobID{cells[0], cluster}, status: cells[1], nodes: nodes, partitions: cells[3], reason: cells[4]}
		}
	}
	if found == nil {
		return provider.Job{}, provider.Errorf(provider.ErrNotFound, "squeue does not list %s", name)
	}
	job := provider.Job{ID: found.id.String(), State: stateOf(found.status), Status: found.status}
	if found.reason != "None" {
		job.Reason = found.reason
	}
	job.Hopeless = job.State == provider.JobPending && s.neverStarts(ctx, *found)
	return job, nil
}

func stateOf(status string) provider.JobState {
	switch status {
	case "PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_HOLD":
		return provider.JobPending
	case "TIMEOUT", "PREEMPTED", "NODE_FAIL", "BOOT_FAIL":
		return provider.JobEvicted
	case "FAILED", "OUT_OF_MEMORY", "DEADLINE":
		return provider.JobFailed
	case "COMPLETED":
		return provider.JobEnded
	case "CANCELLED":
		return provider.JobCancelled
	}
	return provider.JobRunning
}

// neverStarts reports whether a job is one that Slurm has accepted, and will keep pending for ever.
func (s slurm) neverStarts(ctx context.Context, job listing) bool {
	switch job.reason {
	case "PartitionNodeLimit": // this can also mean that nodes are down or drained for now
		return !s.mayHaveNodes(ctx, job)
	case "PartitionTimeLimit", "PartitionConfig": // of several partitions, the reason speaks for only one
		return !strings.Contains(job.partitions, ",")
	case "BadConstraints", "DependencyNeverSatisfied":
		return true
	}
	return strings.Contains(job.reason, "PerJob")
}

// mayHaveNodes reports whether one of the job's partitions has, and allows a job, that many nodes. If in doubt, one has.
func (s slurm) mayHaveNodes(ctx context.Context, job listing) bool {
	out, err := s.read(ctx, job.id.command("sinfo", "--all", "-h", "-p", job.partitions, "-o", "%R|%D|%s"))
	rows := partitionSize.FindAllStringSubmatch(out.Stdout, -1)
	if err != nil || len(rows) == 0 || job.nodes == 0 {
		return true
	}
	return slices.ContainsFunc(rows, func(row []string) bool {
		total, _ := strconv.Atoi(row[1]) // these two are digits
		least, _ := strconv.Atoi(row[2])
		most, err := strconv.Atoi(cmp.Or(row[3], row[2]))
		return least <= job.nodes && job.nodes <= total && (err != nil || job.nodes <= most)
	})
}

// partitionSize matches a partition's count of nodes, and how many a job may have: 2, 1-4 or 1-infinite.
var partitionSize = regexp.MustCompile(`(?m)^[^|\n]+\|(\d+)\|(\d+)(?:-(\w+))?\s*$`)

func (s slurm) Cancel(ctx context.Context, id string) error {
	job := parseJobID(id)
	if !jobNumber.MatchString(job.number) {
		return provider.Errorf(provider.ErrRefused, "%q is not a job id", id)
	}
	_, err := s.read(ctx, job.command("scancel", job.number))
	return err
}
