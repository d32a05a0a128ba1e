// Package jsub drives UniScheduler (景行) through jsub, jjobs and jctrl.
// It is written from second-hand descriptions, and has been tested only against a stand-in.
package jsub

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

// Driver returns the driver `jsub`.
func Driver() provider.Driver {
	return provider.Driver{Name: "jsub", OpenScheduler: func(run provider.Runner) provider.Scheduler { return jsub{run} }}
}

type jsub struct{ run provider.Runner }

const maxScriptBytes = 4096

// Check can do little: no way to try a submission is known.
func (j jsub) Check(ctx context.Context, batch provider.Batch) error {
	if _, err := script(batch); err != nil {
		return err
	}
	out, err := j.run(ctx, "command -v jsub && command -v jjobs && command -v jctrl", "")
	switch {
	case err != nil:
		return provider.Errorf(provider.ErrUnavailable, "%v", err)
	case out.Status != 0:
		return provider.Errorf(provider.ErrRefused, "jsub, jjobs and jctrl are not all on the PATH; the account's `profile` can name the cluster's script")
	}
	return nil
}

// Preview implements [provider.Previewer]. A queue's own limit cannot be read.
func (jsub) Preview(_ context.Context, batch provider.Batch) (provider.Allocation, error) {
	return allocationOf(batch), nil
}

var (
	cardCount = regexp.MustCompile(`^\s*(?:num=)?(\d+)`)
	runLimit  = regexp.MustCompile(`^(?:(\d+):)?(\d+)$`)
)

func allocationOf(batch provider.Batch) provider.Allocation {
	given := provider.Allocation{Time: batch.Time, GPUs: batch.GPUs}
	if cards, stated := option(batch, "-gpgpu"); stated {
		given.GPUs = 0
		if match := cardCount.FindStringSubmatch(cards); match != nil {
			given.GPUs, _ = strconv.Atoi(match[1]) // it is digits
		}
	}
	limit, _ := option(batch, "-W")
	if match := runLimit.FindStringSubmatch(limit); match != nil && batch.Time == 0 {
		hours, _ := strconv.Atoi(match[1]) // a missing part is 0
		minutes, _ := strconv.Atoi(match[2])
		given.Time = time.Duration(hours)*time.Hour + time.Duration(minutes)*time.Minute
	}
	return given
}

// option returns the value that the batch's directives give an option. Of repeated ones the first wins.
func option(batch provider.Batch, name string) (value string, stated bool) {
	words := shell.DirectiveWords(batch.Directives)
	at := slices.Index(words, name)
	if at >= 0 && at+1 < len(words) {
		value = words[at+1]
	}
	return value, at >= 0
}

// exportCards returns shell lines that pass n assigned cards on where the cluster leaves CUDA_VISIBLE_DEVICES unset.
// JH_GPU_RANK is 1;HOST:CARD; for one card. Its form for several is not known, so it is used only if it lists
// exactly n with commas. Otherwise the agent picks idle ones.
func exportCards(n int) string {
	return fmt.Sprintf(`cards=$(printf '%%s\n' "$JH_GPU_RANK" | sed -nE 's/^%d;[^:;]+:([[:alnum:]-]+(,[[:alnum:]-]+){%d});$/\1/p')
[ -z "$cards" ] || export CUDA_VISIBLE_DEVICES="${CUDA_VISIBLE_DEVICES:-$cards}"
`, n, n-1)
}

// script writes the batch script. Of repeated directives the first wins, so the explicit fields come first.
func script(batch provider.Batch) (string, error) {
	if batch.Nodes > 1 {
		return "", provider.Errorf(provider.ErrRefused, "jobs on several nodes need Slurm")
	}
	var directives []string
	add := func(given bool, format string, value any) {
		if given {
			directives = append(directives, fmt.Sprintf(format, value))
		}
	}
	add(batch.Queue != "", "-q %s", batch.Queue)
	add(batch.Host != "", "-m %s", batch.Host)
	add(batch.CPUs > 0, "-n %d", batch.CPUs)
	_, asksForCards := option(batch, "-gpgpu")
	add(batch.GPUs > 0 && !asksForCards, "-gpgpu %d", batch.GPUs)

	text := "#!/bin/sh\n"
	for _, directive := range append(directives, batch.Directives...) {
		if strings.ContainsAny(directive, "\r\n") {
			return "", provider.Errorf(provider.ErrRefused, "the directive %q has a line break", directive)
		}
		text += "#JSUB " + directive + "\n"
	}
	if cards := allocationOf(batch).GPUs; cards > 0 {
		text += exportCards(cards)
	}
	text += "exec " + shell.Quote(batch.Command...) + "\n"
	if len(text) > maxScriptBytes {
		return "", provider.Errorf(provider.ErrRefused, "the script would have %d bytes, and jsub takes %d: use fewer directives", len(text), maxScriptBytes)
	}
	return text, nil
}

var (
	// Notices share the reply, and have angle brackets too.
	submitted = regexp.MustCompile(`\bJob <([1-9]\d*)>`)
	// Id 0 means every job.
	jobID = regexp.MustCompile(`^[1-9]\d*$`)
)

func (j jsub) Submit(ctx context.Context, batch provider.Batch) (string, error) {
	text, err := script(batch)
	if err != nil {
		return "", err
	}
	argv := []string{"jsub", "-J", batch.Name, "-o", batch.Log, "-e", batch.Log}
	if limit := allocationOf(batch).Time; limit > 0 { // not known to work as a directive
		argv = append(argv, "-W", fmt.Sprintf("%.0f", math.Ceil(limit.Minutes())))
	}
	out, err := j.run(ctx, shell.Quote(argv...), text)
	if err != nil {
		return "", provider.Errorf(provider.ErrOutcomeUnknown, "%v", err)
	}
	if match := submitted.FindStringSubmatch(out.Stdout + "\n" + out.Stderr); match != nil {
		return match[1], nil
	}
	// Its refusals are not documented, so none proves that there is no job.
	return "", provider.Errorf(provider.ErrOutcomeUnknown, "jsub: status %d: %.300s", out.Status, out.Stdout+out.Stderr)
}

var notFound = regexp.MustCompile(`(?i)is not found|no .*job.* found`)

func (j jsub) Job(ctx context.Context, id, name string) (provider.Job, error) {
	argv := []string{"jjobs", "-a", "-J", name}
	if id != "" {
		if !jobID.MatchString(id) {
			return provider.Job{}, provider.Errorf(provider.ErrRefused, "%q is not a job id", id)
		}
		argv = []string{"jjobs", id}
	}
	out, err := j.run(ctx, "unset JH_JJOBS_FORMAT; "+shell.Quote(argv...), "")
	if err != nil {
		return provider.Job{}, provider.Errorf(provider.ErrUnavailable, "%v", err)
	}
	// Only the first three columns are safe: a pending row lacks one, and names hold spaces.
	for line := range strings.Lines(out.Stdout) {
		cells := strings.Fields(line)
		isJob := len(cells) >= 3 && jobID.MatchString(cells[0])
		if isJob && (id == "" || id == cells[0]) {
			return j.jobOf(ctx, cells[0], cells[2]), nil
		}
	}
	if notFound.MatchString(out.Stdout + out.Stderr) {
		return provider.Job{}, provider.Errorf(provider.ErrNotFound, "jjobs does not list %s", name)
	}
	return provider.Job{}, provider.Errorf(provider.ErrUnavailable, "jjobs: status %d: %.300s", out.Status, out.Stdout+out.Stderr)
}

func (j jsub) jobOf(ctx context.Context, id, status string) provider.Job {
	job := provider.Job{ID: id, State: provider.JobRunning, Status: status}
	switch status {
	case "PEND", "PSUSP":
		job.State = provider.JobPending
		// The layout of -p is not known: whatever follows the job's row is shown as it is.
		out, _ := j.run(ctx, "unset JH_JJOBS_FORMAT; jjobs -p "+id, "")
		if _, row, found := strings.Cut("\n"+out.Stdout, "\n"+id+" "); found {
			_, reasons, _ := strings.Cut(row, "\n")
			job.Reason = fmt.Sprintf("%.200s", strings.Join(strings.Fields(reasons), " "))
		}
	case "DONE", "EXIT":
		job.State = provider.JobEnded
	}
	return job
}

func (j jsub) Cancel(ctx context.Context, id string) error {
	if !jobID.MatchString(id) {
		return provider.Errorf(provider.ErrRefused, "%q is not a job id", id)
	}
	// Its statuses are not documented; Job shows whether it worked.
	if _, err := j.run(ctx, "jctrl kill "+id, ""); err != nil {
		return provider.Errorf(provider.ErrUnavailable, "%v", err)
	}
	return nil
}

func (jsub) Directives(script string) []string { return shell.Directives(script, "#JSUB") }

// Hooks are none: no warning before the limit is known, so the agent keeps the time itself.
func (jsub) Hooks(provider.Batch) provider.Hooks { return provider.Hooks{} }
