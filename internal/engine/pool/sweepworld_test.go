package pool

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/model/params"
	"github.com/gpu-snipe/snipe/internal/testkit/simulated"
)

// Sweeps is package sweep. See sweepglue_test.go.
var Sweeps interface {
	Start(context.Context, *engine.Env, job.Job, []params.Values) (int, error)
	Resume(ctx context.Context, env *engine.Env, s *model.Sweep, detach bool) (int, error)
	Stop(ctx context.Context, env *engine.Env, s *model.Sweep, release bool) error
	Fetch(context.Context, *engine.Env, *model.Sweep) error
	Refresh(context.Context, *engine.Env, *model.Sweep) error
}

// startSweep is `snipe sweep --name s` with the rest of that line.
func (w *world) startSweep(ctx context.Context, env *engine.Env, line string) (int, error) {
	draft, err := job.Parse("--name s " + line)
	w.must(cmp.Or(err, draft.BecomeSweep(), draft.Settle(w.dir, os.LookupEnv)))
	trials, err := draft.SettleSweep()
	w.must(err)
	return Sweeps.Start(ctx, env, draft.Job, trials)
}

func (w *world) sweep(want int, line string) {
	w.Helper()
	if status, err := w.startSweep(w.Context(), w.env, line); err != nil || status != want {
		w.Fatalf("snipe sweep %s: status %d, %v; want %d", line, status, err, want)
	}
}

// theSweep returns nil if none has begun.
func (w *world) theSweep() *model.Sweep {
	found, err := w.env.Ledger.Sweeps().Find("")
	w.must(err)
	return found
}

func (w *world) resumeSweep(want int) {
	w.Helper()
	if status, err := Sweeps.Resume(w.Context(), w.env, w.theSweep(), false); err != nil || status != want {
		w.Fatalf("resume: status %d, %v; want %d", status, err, want)
	}
}

func (w *world) trials() []*model.Trial {
	trials, err := w.env.Ledger.Sweeps().Trials(w.theSweep().ID)
	w.must(err)
	return trials
}

// wantTrials checks how many trials are in each state.
func (w *world) wantTrials(want map[model.TrialState]int) {
	w.Helper()
	got := map[model.TrialState]int{}
	for _, t := range w.trials() {
		got[t.State]++
	}
	if !maps.Equal(got, want) {
		w.Errorf("trials: %v, want %v", got, want)
	}
}

func (w *world) hasResultsOf(t *model.Trial) bool {
	summary, _ := os.ReadFile(filepath.Join(w.dir, "results", t.Folder, "summary"))
	return string(summary) == "done"+t.Values.String()
}

// wantAllHome checks that each of that many trials has succeeded, and has its own results in its own folder.
func (w *world) wantAllHome(count int) {
	w.Helper()
	w.wantTrials(map[model.TrialState]int{model.TrialSucceeded: count})
	for _, t := range w.trials() {
		if !w.hasResultsOf(t) {
			w.Errorf("results/%s is not that trial's", t.Folder)
		}
	}
}

func (w *world) wantNoBill() {
	w.Helper()
	for _, r := range rentals(w) {
		if r.billing {
			w.Errorf("%s bills", r.id)
		}
	}
}

// paid is what the markets have charged, in yuan.
func (w *world) paid() (yuan float64) {
	for _, r := range rentals(w) {
		yuan += r.yuan
	}
	return yuan
}

// starts records the jobs that the rented machines start.
type starts struct {
	mu  sync.Mutex
	all []started
}

type started struct {
	values, devices, dir string
	resumed              bool
	began, ended         time.Time
}

func (w *world) recordStarts() *starts {
	record := &starts{}
	w.machines.RunJob = func(ctx context.Context, j jobshell.Job) (int, error) {
		variable := func(name string) (value string) {
			for _, entry := range j.Env {
				if text, ok := strings.CutPrefix(entry, name+"="); ok {
					value = text
				}
			}
			return value
		}
		s := started{values: variable("SNIPE_TRIAL"), devices: variable("CUDA_VISIBLE_DEVICES"), dir: j.Dir, resumed: variable("SNIPE_RESUME_FROM") != "", began: time.Now()}
		defer func() {
			record.mu.Lock()
			defer record.mu.Unlock()
			s.ended = time.Now()
			record.all = append(record.all, s)
		}()
		return simulated.Train(ctx, j)
	}
	return record
}

// list is in the order of their ends.
func (s *starts) list() []started {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.all)
}

// values returns n=1,2,… up to count.
func values(count int) string {
	numbers := make([]string, count)
	for i := range numbers {
		numbers[i] = strconv.Itoa(i + 1)
	}
	return "--param n=" + strings.Join(numbers, ",")
}
