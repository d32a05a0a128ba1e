package simulated

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// job is a simulated job's process. Like a real one, it outlives its runner.
type job struct {
	stop   context.CancelFunc
	done   chan struct{}
	status int
	err    error
}

// startJob starts a job for a runner with that lifetime.
func (m *Machines) startJob(runner context.Context, b *boot, spec jobshell.Job) *job {
	ctx, stop := context.WithCancel(b.power)
	j := &job{stop: stop, done: make(chan struct{})}
	if runner.Err() != nil {
		close(j.done)
		return j
	}
	m.mu.Lock()
	m.lastStart, b.jobs[spec.Folder] = time.Now(), j
	m.mu.Unlock()

	// Started belongs to the runner, so it has returned before the runner goes on.
	started, begun := spec.Started, make(chan struct{})
	spec.Started = func() {
		started()
		close(begun)
	}
	m.running.Go(func() {
		defer close(j.done)
		j.status, j.err = m.RunJob(ctx, spec)
		m.mu.Lock()
		defer m.mu.Unlock()
		if ctx.Err() == nil && m.ended.IsZero() {
			m.ended = time.Now()
		}
	})
	select {
	case <-begun:
	case <-j.done:
	}
	return j
}

// await ends the job with ctx, unless that is the death of its runner.
func (j *job) await(ctx, runner context.Context) (int, error) {
	select {
	case <-j.done:
		return j.status, j.err
	case <-ctx.Done():
	}
	if runner.Err() != nil {
		time.Sleep(time.Nanosecond) // for its death to reach each of its contexts, or it would record this status
		return proc.Terminated, nil //nolint:nilerr // nobody is left to see it
	}
	j.stop()
	<-j.done
	return j.status, j.err
}

func (m *Machines) jobIn(b *boot, f protocol.Folder) *job {
	m.mu.Lock()
	defer m.mu.Unlock()
	return b.jobs[f]
}

func (m *Machines) hasRunningJob(b *boot) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, j := range b.jobs {
		select {
		case <-j.done:
		default:
			return true
		}
	}
	return false
}

// Train is the job `train EPOCHS [STATUS]`. An epoch takes a minute, and is saved and resumed from.
// With the variable SNIPE_PARAM_LOSS it also reports a loss, which falls towards that number.
func Train(ctx context.Context, job jobshell.Job) (int, error) {
	log, err := os.OpenFile(job.Folder.Path(protocol.JobLogFile), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return 0, err
	}
	defer log.Close()
	env := map[string]string{}
	for _, entry := range job.Env {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	var epoch, epochs, status int
	_, _ = fmt.Sscan(strings.Join(job.Command[1:], " "), &epochs, &status)
	if from := env["SNIPE_RESUME_FROM"]; from != "" {
		saved, err := os.ReadFile(filepath.Join(from, "epoch"))
		if err != nil {
			return 0, err
		}
		epoch = len(saved)
	}

	// The setup `STATUS,WORD,…` says those words and fails.
	if words := strings.Split(job.Setup, ","); len(words) > 1 {
		fmt.Fprintln(log, strings.Join(words[1:], " "))
		return strconv.Atoi(words[0])
	}
	job.Started()
	for epoch < epochs {
		if clock.Sleep(ctx, time.Minute) != nil {
			return proc.Terminated, nil
		}
		epoch++
		fmt.Fprintf(log, "%d ", epoch)
		if floor, err := strconv.ParseFloat(env["SNIPE_PARAM_LOSS"], 64); err == nil {
			fmt.Fprintf(log, "epoch %d/%d loss: %v\n", epoch, epochs, floor+1/float64(epoch))
		}
		if dir := env["SNIPE_CHECKPOINT_DIR"]; dir != "" {
			// Its size is the epoch: the file system's clock is real, and all but stands still here.
			if err := os.WriteFile(filepath.Join(dir, "epoch"), make([]byte, epoch), 0o600); err != nil {
				return 0, err
			}
		}
	}
	if status != 0 {
		fmt.Fprintln(log, "CUDA out of memory")
	}
	results := filepath.Join(job.Dir, "results")
	return status, errors.Join(os.MkdirAll(results, 0o700), os.WriteFile(filepath.Join(results, "summary"), []byte("done"+env["SNIPE_TRIAL"]), 0o600))
}
