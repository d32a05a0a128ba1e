package help

import (
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/model/job"
)

type flagGroup struct {
	title string
	names []string
}

// runGroups sort the flags of a run.
var runGroups = []flagGroup{
	{"The sweep:", job.SweepSettings},
	{"Which cards:", strings.Fields("type min-vram gpus on region avoid image disk")},
	{"My own instances:", strings.Fields("instance allow-restart clone-after rehearse")},
	{"On a named machine:", strings.Fields("machine after")},
	{"Price:", strings.Fields("max-price tariff spot")},
	{"The hunt:", strings.Fields("max-retries timeout eager rent-after")},
	{"The job:", strings.Fields("workdir data remote-dir install cache setup env mainland container restarts done-file")},
	{"Checkpoints and results:", strings.Fields("checkpoint store every keep bandwidth output name from fresh")},
	{"Limits and deadlines:", strings.Fields("budget max-time until idle-stop deadline work changeover timezone")},
	{"While it runs, and after:", strings.Fields("notify report detach unguarded then hold")},
	{"Waiting on a shared server:", strings.Fields("max-used min-free max-util max-power settle devices priority")},
	{"On a cluster:", strings.Fields("queue node nodes cpus time directive script")},
}

// groupFlags puts flags under headings if they are too many for one list. Those of no group come first.
func groupFlags(names []string) []flagGroup {
	const longestList = 20
	groups := []flagGroup{{"Flags:", slices.Clone(names)}}
	if len(names) > longestList {
		for _, group := range runGroups {
			groups[0].names = slices.DeleteFunc(groups[0].names, func(name string) bool { return slices.Contains(group.names, name) })
			group.names = slices.DeleteFunc(slices.Clone(group.names), func(name string) bool { return !slices.Contains(names, name) })
			groups = append(groups, group)
		}
	}
	return slices.DeleteFunc(groups, func(group flagGroup) bool { return len(group.names) == 0 })
}
