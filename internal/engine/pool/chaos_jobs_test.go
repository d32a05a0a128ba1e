package pool

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/testkit/simulated"
)

// execution is one stretch of a job, as the machine saw it.
type execution struct {
	run, dir     string
	began, ended time.Time
	// finished is set if it came to its own end.
	finished bool
}

// jobRecord runs the jobs of a history, wherever they are, and remembers each.
type jobRecord struct {
	h *history
	// shutsDown has a job switch its machine off once its work is done.
	shutsDown atomic.Bool

	mu         sync.Mutex
	executions []*execution
}

func recordJobs(h *history) *jobRecord {
	record := &jobRecord{h: h}
	h.w.machines.RunJob = record.run
	return record
}

func (r *jobRecord) run(ctx context.Context, job jobshell.Job) (int, error) {
	e := &execution{dir: job.Dir, began: time.Now()}
	for _, entry := range job.Env {
		if id, ok := strings.CutPrefix(entry, "SNIPE_RUN="); ok {
			e.run = id
		}
	}
	r.mu.Lock()
	r.executions = append(r.executions, e)
	r.mu.Unlock()

	status, err := simulated.Train(ctx, job)
	if ctx.Err() == nil && err == nil {
		err = linkToWeights(job.Dir)
	}
	finished := ctx.Err() == nil && err == nil
	r.mu.Lock()
	e.ended, e.finished = time.Now(), finished
	r.mu.Unlock()
	if finished && r.shutsDown.Load() {
		r.h.note(powerOff)
		r.h.toOurs(func(machine rental) {
			if e.ranOn(machine.id) {
				r.h.switchOff(machine)
			}
		})()
	}
	return status, err
}

const weights = "the trained weights"

// linkToWeights adds a result that is a link out of its folder, as a script's best.pth often is.
func linkToWeights(dir string) error {
	link := filepath.Join(dir, "results", "best.pth")
	return errors.Join(os.WriteFile(filepath.Join(dir, "last.pth"), []byte(weights), 0o600), os.RemoveAll(link), os.Symlink("../last.pth", link))
}

func (e execution) ranOn(instance string) bool { return strings.Contains(e.dir+"/", "/"+instance+"/") }

// all returns the executions in the order in which they began.
func (r *jobRecord) all() (all []execution) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.executions {
		all = append(all, *e)
	}
	return all
}

func (r *jobRecord) of(run string) []execution {
	return slices.DeleteFunc(r.all(), func(e execution) bool { return e.run != run })
}

func (r *jobRecord) anyFinished() bool { return slices.ContainsFunc(r.all(), execution.isFinished) }

func (e execution) isFinished() bool { return e.finished }

func (r *jobRecord) beganBefore(moment time.Time) bool {
	return slices.ContainsFunc(r.all(), func(e execution) bool { return e.began.Before(moment) })
}
