package slurm

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/provider"
)

// options are sbatch options and their values, by long name.
type options map[string]string

// longNames has the short forms and usual abbreviations of the options that matter here.
var longNames = map[string]string{
	"A": "account", "a": "array", "C": "constraint", "G": "gpus", "M": "clusters", "m": "distribution", "N": "nodes",
	"p": "partition", "q": "qos", "t": "time", "cluster": "clusters", "part": "partition",
}

// parseOptions reads sbatch's arguments. A later option wins.
func parseOptions(words []string) options {
	parsed := options{}
	for i, word := range words {
		var name, value string
		switch {
		case strings.HasPrefix(word, "--"):
			name, value, _ = strings.Cut(word[2:], "=")
		case len(word) > 1 && word[0] == '-':
			name, value = word[1:2], word[2:]
		default:
			continue
		}
		if value == "" && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
			value = words[i+1]
		}
		if long, ok := longNames[name]; ok {
			name = long
		}
		parsed[name] = value
	}
	return parsed
}

// fields returns the batch's explicit fields as options, short of its cards.
func fields(batch provider.Batch) (words []string) {
	add := func(given bool, format string, value any) {
		if given {
			words = append(words, fmt.Sprintf(format, value))
		}
	}
	add(batch.Queue != "", "--partition=%s", batch.Queue)
	add(batch.Host != "", "--nodelist=%s", batch.Host)
	add(batch.Nodes > 0, "--nodes=%d", batch.Nodes)
	add(batch.Nodes > 0, "--ntasks-per-node=%d", 1)
	add(batch.CPUs > 0, "--cpus-per-task=%d", batch.CPUs)
	add(batch.Time > 0, "--time=%.0f", math.Ceil(batch.Time.Minutes()))
	return words
}

// optionsOf returns what a batch states, in its directives or in its fields, which beat those.
func optionsOf(batch provider.Batch) options {
	return parseOptions(append(shell.DirectiveWords(batch.Directives), fields(batch)...))
}

func (o options) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { _, stated := o[name]; return stated })
}

var gpuOptions = []string{"gpus", "gpus-per-node", "gpus-per-socket", "gpus-per-task"}

func (o options) asksForGPUs() bool {
	return o.has(gpuOptions...) || strings.Contains(o["gres"], "gpu")
}

var (
	gresCount  = regexp.MustCompile(`gpu(?::[^:,]+)?:(\d+)(?:,|$)`)
	typedCount = regexp.MustCompile(`(?:^|:)(\d+)$`)
)

// gpus returns how many cards the options ask for on each node, or 0 if they do not say.
func (o options) gpus() int {
	match := gresCount.FindStringSubmatch(o["gres"])
	if match == nil {
		match = typedCount.FindStringSubmatch(o["gpus-per-node"])
	}
	if oneNode := o["nodes"] == "" || o["nodes"] == "1"; match == nil && oneNode {
		match = typedCount.FindStringSubmatch(o["gpus"])
	}
	if match == nil {
		return 0
	}
	count, _ := strconv.Atoi(match[1]) // it is digits
	return count
}

var (
	// rivals has the variables that compete with an option, other than the one of its own name.
	rivals = map[string][]string{
		"time": {"SBATCH_TIMELIMIT"}, "clusters": {"SLURM_CLUSTERS"}, "no-requeue": {"SBATCH_REQUEUE"},
		"mem": memoryVariables, "mem-per-cpu": memoryVariables, "mem-per-gpu": memoryVariables,
	}
	memoryVariables = []string{"SBATCH_MEM_PER_NODE", "SBATCH_MEM_PER_CPU", "SBATCH_MEM_PER_GPU"}
	gpuVariables    = []string{"SBATCH_GRES", "SBATCH_GPUS", "SBATCH_GPUS_PER_NODE", "SBATCH_GPUS_PER_SOCKET", "SBATCH_GPUS_PER_TASK"}
	optionName      = regexp.MustCompile(`^[a-z][a-z-]+$`)
)

// variables returns the environment variables that would override the options if those were directives.
func (o options) variables() (names []string) {
	for _, option := range slices.Sorted(maps.Keys(o)) {
		if optionName.MatchString(option) {
			names = append(names, "SBATCH_"+strings.ToUpper(strings.ReplaceAll(option, "-", "_")))
			names = append(names, rivals[option]...)
		}
	}
	return names
}

var timeSyntax = regexp.MustCompile(`^(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?$`)

// parseTime reads a limit in one of Slurm's forms: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S.
// Slurm rounds it up to a minute. Anything else, such as "infinite", is 0.
func parseTime(text string) (limit time.Duration) {
	match := timeSyntax.FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	units := []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second}
	if match[1] == "" && match[4] == "" {
		units = []time.Duration{0, time.Minute, time.Second}
	}
	for i, unit := range units {
		n, _ := strconv.Atoi(match[i+1]) // a missing part is 0
		limit += time.Duration(n) * unit
	}
	return (limit + time.Minute - 1).Truncate(time.Minute)
}
