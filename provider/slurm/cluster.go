package slurm

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/provider"
)

// cluster holds what the cluster and the user's environment add to a batch.
type cluster struct {
	// partitions are those that the batch may go to. One whose nodes differ is there several times.
	partitions []partition
	// models are the names of the GPU models in those partitions, or in all if the batch names none.
	models []string
	// timeVariable is SBATCH_TIMELIMIT.
	timeVariable string
	// outage is set if one of those partitions, or a node in one, takes no jobs for now.
	outage bool
}

// partition is one of Slurm's queues. A time of 0 is no limit.
type partition struct {
	name                 string
	maxTime, defaultTime time.Duration
}

// clustersFlag returns the shell words that send sinfo or squeue to the clusters that sbatch would choose among.
// They heed SLURM_CLUSTERS as it does, but not SBATCH_CLUSTERS.
func clustersFlag(stated options) string {
	if clusters := stated["clusters"]; clusters != "" {
		return shell.Quote("--clusters=" + clusters)
	}
	return `${SBATCH_CLUSTERS:+"--clusters=$SBATCH_CLUSTERS"}`
}

var (
	gresModel = regexp.MustCompile(`gpu:([^:,(]+):\d`)
	// inService matches a partition's state with that of some of its nodes.
	inService = regexp.MustCompile(`^up (idle|mix|alloc|comp)$`)
)

func (s slurm) readCluster(ctx context.Context, stated options) (cluster, error) {
	out, err := s.read(ctx, `printf '\npartition=%s\ntime=%s\n' "$SBATCH_PARTITION" "$SBATCH_TIMELIMIT"; sinfo --all -h -o '%P|%l|%L|%G|%a %t' `+clustersFlag(stated))
	if err != nil {
		return cluster{}, err
	}
	var found cluster
	named := stated["partition"]
	for line := range strings.Lines(out.Stdout) {
		line = strings.TrimSpace(line)
		if value, ok := strings.CutPrefix(line, "partition="); ok {
			named = cmp.Or(named, value)
		} else if value, ok := strings.CutPrefix(line, "time="); ok {
			found.timeVariable = value
		} else if cells := strings.Split(line, "|"); len(cells) == 5 {
			found.add(cells, named)
		}
	}
	found.models = slices.Compact(slices.Sorted(slices.Values(found.models)))
	return found, nil
}

// add takes in a row of sinfo. named lists the batch's partitions, and is empty for the default one.
func (c *cluster) add(cells []string, named string) {
	name, isDefault := strings.CutSuffix(cells[0], "*")
	if named != "" && !slices.Contains(strings.Split(named, ","), name) {
		return
	}
	if named != "" || isDefault {
		c.partitions = append(c.partitions, partition{name, parseTime(cells[1]), parseTime(cells[2])})
		c.outage = c.outage || !inService.MatchString(cells[4])
	}
	for _, match := range gresModel.FindAllStringSubmatch(cells[3], -1) {
		c.models = append(c.models, match[1])
	}
}

// timeLimit returns the shortest limit that a job may get, or 0 if none is known.
func (c cluster) timeLimit(stated options) (shortest time.Duration) {
	if limit := cmp.Or(stated["time-min"], stated["time"], c.timeVariable); limit != "" {
		return parseTime(limit)
	}
	for _, p := range c.partitions {
		if limit := cmp.Or(p.defaultTime, p.maxTime); limit > 0 {
			shortest = min(limit, cmp.Or(shortest, limit))
		}
	}
	return shortest
}

// fit checks the batch against its partitions, and returns the cluster's name for the wanted GPU model, if it names models.
// A time that only a directive states is left to Slurm, and so is one that comes with a QOS, which may lift the limit.
func (c cluster) fit(batch provider.Batch) (model string, err error) {
	allows := func(p partition) bool { return p.maxTime == 0 || batch.Time <= p.maxTime }
	if len(c.partitions) > 0 && !slices.ContainsFunc(c.partitions, allows) && !optionsOf(batch).has("qos") {
		longest := slices.MaxFunc(c.partitions, func(a, b partition) int { return cmp.Compare(a.maxTime, b.maxTime) })
		return "", provider.Errorf(provider.ErrRefused, "partition %s allows %s; ask for no more, and the job is submitted again until it is done", longest.name, longest.maxTime)
	}
	if len(c.models) == 0 || batch.Model == nil {
		return "", nil
	}
	model, ok := batch.Model(c.models)
	if !ok {
		return "", provider.Errorf(provider.ErrRefused, "its GPU models are %s", strings.Join(c.models, ", "))
	}
	return model, nil
}
