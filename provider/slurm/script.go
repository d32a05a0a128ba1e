package slurm

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/provider"
)

var (
	asksForGPUs = regexp.MustCompile(`(^|\s)(--gres[= ]\S*gpu|--gpus|-G)`)
	asksForMany = regexp.MustCompile(`(^|\s)(--array|-a)`)
)

// script writes the batch script. Later directives win, so the explicit fields come last.
func script(batch provider.Batch, model string) (string, error) {
	directives := slices.Clone(batch.Directives)
	if slices.ContainsFunc(directives, asksForMany.MatchString) {
		return "", provider.Errorf(provider.ErrRefused, "a job array would run the job several times at once")
	}
	add := func(given bool, format string, value any) {
		if given {
			directives = append(directives, fmt.Sprintf(format, value))
		}
	}
	add(batch.Queue != "", "--partition=%s", batch.Queue)
	add(batch.Host != "", "--nodelist=%s", batch.Host)
	add(batch.Nodes > 0, "--nodes=%d --ntasks-per-node=1", batch.Nodes)
	add(batch.CPUs > 0, "--cpus-per-task=%d", batch.CPUs)
	add(batch.Time > 0, "--time=%.0f", math.Ceil(batch.Time.Minutes()))
	add(batch.GPUs > 0 && !slices.ContainsFunc(batch.Directives, asksForGPUs.MatchString),
		"--gres=%s", strings.ReplaceAll(fmt.Sprintf("gpu:%s:%d", model, batch.GPUs), "::", ":"))

	text := "#!/bin/sh\n"
	for _, directive := range directives {
		if strings.ContainsAny(directive, "\r\n") {
			return "", provider.Errorf(provider.ErrRefused, "the directive %q has a line break", directive)
		}
		text += "#SBATCH " + directive + "\n"
	}
	// exec, because the warning signal goes to the script's own process only.
	return text + "exec " + shell.Quote(batch.Command...) + "\n", nil
}

var gresModel = regexp.MustCompile(`gpu:([^:,(]+):\d`)

// fit checks the batch against its partition, and returns the site's name for the wanted GPU model, if it names models.
func (s slurm) fit(ctx context.Context, batch provider.Batch) (model string, err error) {
	out, err := s.read(ctx, "sinfo", "--all", "-h", "-o", "%P|%l|%G")
	if err != nil {
		return "", err
	}
	var models []string
	for line := range strings.Lines(out.Stdout) {
		cells := strings.Split(strings.TrimSpace(line), "|")
		partition, isDefault := strings.CutSuffix(cells[0], "*")
		// A directive may name the partition; then its limit shows in the pending reason.
		if len(cells) != 3 || batch.Queue != "" && !slices.Contains(strings.Split(batch.Queue, ","), partition) {
			continue
		}
		byDefault := batch.Queue == "" && isDefault && len(batch.Directives) == 0
		surely := partition == batch.Queue || byDefault
		if limit, ok := parseTimeLimit(cells[1]); ok && surely && batch.Time > limit {
			return "", provider.Errorf(provider.ErrRefused, "partition %s allows %s; ask for no more, and the job is submitted again until it is done", partition, cells[1])
		}
		for _, match := range gresModel.FindAllStringSubmatch(cells[2], -1) {
			models = append(models, match[1])
		}
	}
	if len(models) == 0 || batch.Model == nil {
		return "", nil
	}
	models = slices.Compact(slices.Sorted(slices.Values(models)))
	model, ok := batch.Model(models)
	if !ok {
		return "", provider.Errorf(provider.ErrRefused, "its GPU models are %s", strings.Join(models, ", "))
	}
	return model, nil
}

var timeLimit = regexp.MustCompile(`^(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)$`)

func parseTimeLimit(text string) (limit time.Duration, ok bool) {
	match := timeLimit.FindStringSubmatch(text)
	if match == nil {
		return 0, false
	}
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		n, _ := strconv.Atoi(match[i+1]) // a missing part is 0
		limit += time.Duration(n) * unit
	}
	return limit, true
}
