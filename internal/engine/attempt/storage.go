// Package attempt runs a job on a machine that someone else holds: it sends the files, follows the agent, and brings the results home.
// It cannot order, stop or delete anything.
package attempt

import (
	"cmp"
	"context"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

// StoreTimeout bounds a question to the store while a machine may bill.
const StoreTimeout = 20 * time.Second

// Storage is a run's store, as this computer sees it.
type Storage struct {
	run    *model.State
	config *config.Config
	open   func(checkpoint.StoreConfig) (checkpoint.Store, error)
	opened checkpoint.Store
}

// NewStorage opens nothing until it is needed.
func NewStorage(run *model.State, cfg *config.Config, open func(checkpoint.StoreConfig) (checkpoint.Store, error)) *Storage {
	return &Storage{run: run, config: cfg, open: open}
}

// Config returns the job's store, or nil if it needs none.
func (s *Storage) Config() (*checkpoint.StoreConfig, error) {
	j := &s.run.Job
	if needed := j.Checkpoint != "" || j.Output != "" || j.Spot || s.stagesData() || len(j.Caches) > 0 || j.Trials != nil || j.IsTrial(); j.Store == "" || !needed {
		return nil, nil // no store is no error
	}
	store, err := s.config.Store(j.Store)
	store.Bandwidth = cmp.Or(j.Bandwidth, store.Bandwidth)
	return &store, err
}

// stagesData reports whether --data goes through the store. A named machine that is on has most of it already, and is sent the rest.
func (s *Storage) stagesData() bool {
	return len(s.run.Job.Data) > 0 && len(s.run.Pool.Markets) > 0 && s.run.Job.Machine == ""
}

// Reachable returns the job's store, or nil if it has none or it is a folder on the GPU machine.
func (s *Storage) Reachable() (checkpoint.Store, error) {
	config, err := s.Config()
	if config != nil && config.Dir() == "" && err == nil && s.opened == nil {
		s.opened, err = s.open(*config)
	}
	if err != nil {
		return nil, err
	}
	return s.opened, nil
}

// Close closes the store, if it was opened.
func (s *Storage) Close() {
	if s.opened != nil {
		_ = s.opened.Close() // nothing is pending
	}
}

// Outlives reports whether there is a store that does not go with a machine. sharedDir is the market's shared folder, if it has one.
func (s *Storage) Outlives(sharedDir string) bool {
	store, _ := s.Config() // preflight has checked it
	return store != nil && (store.Dir() == "" || protocol.OnSharedDisk(store.Dir(), sharedDir))
}

// Portable reports whether there is a store that every machine can reach.
func (s *Storage) Portable() bool { return s.Outlives("") }

// Probe proves that the store can be written and read.
// It skips a job on a named machine that uses the store only for caches, because `snipe up` has probed the store already.
func (s *Storage) Probe(ctx context.Context) error {
	store, err := s.Reachable()
	if j := &s.run.Job; store == nil || j.Machine != "" && j.Checkpoint == "" && j.Output == "" {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := checkpoint.Probe(ctx, store); err != nil {
		return msg.StoreUnusable.With("store", s.run.Job.Store, "detail", err)
	}
	return nil
}

// Origin is what an attempt's checkpoints are labelled with.
func (s *Storage) Origin(attempt int) checkpoint.Origin {
	return checkpoint.Origin{Name: s.run.Name, RunID: s.run.ID, Attempt: attempt, Command: s.run.Job.Fingerprint()}
}

// Notes returns an attempt's notes in the store, or nil if this computer cannot reach any.
func (s *Storage) Notes(a *model.Attempt) *protocol.Notes {
	store, _ := s.Reachable()
	if store == nil {
		return nil
	}
	return &protocol.Notes{Store: store, Origin: s.Origin(a.Number)}
}

// CheckpointIsSafe reports whether the run has a checkpoint that does not go with the machine.
// It also notes in the live attempt what was saved while nobody watched.
func (s *Storage) CheckpointIsSafe(ctx context.Context, sharedDir string) bool {
	if s.run.Job.Checkpoint == "" || !s.Outlives(sharedDir) {
		return false
	}
	store, _ := s.Reachable() // preflight has checked it
	if store == nil {
		return s.run.HasSaved()
	}
	ctx, cancel := context.WithTimeout(ctx, StoreTimeout)
	defer cancel()
	a, live := s.run.Attempt(), s.run.Live() != nil
	if live && s.run.Job.HasDeadline() {
		s.countUnseenWork(ctx, a)
	}
	resume := s.run.Resume
	resume.Saved = s.run.HasSaved()
	m, _ := resume.Choose(ctx, store, s.Origin(0)) // one that cannot be read is not safe
	isThisAttempts := live && m != nil && m.RunID == s.run.ID && m.Attempt == a.Number
	if isThisAttempts && m.Created.After(a.LastCheckpoint) {
		a.LastCheckpoint = m.Created
	}
	return m != nil
}

// countUnseenWork reads from the store how much of the attempt's running time is in checkpoints.
// If the store does not answer, the run assumes that less work is done, which is the safe side of its deadline.
func (s *Storage) countUnseenWork(ctx context.Context, a *model.Attempt) {
	safe, _ := s.Notes(a).Safe(ctx)
	if safe <= a.Safe {
		return
	}
	if a.Saves > 0 && a.Safe > 0 {
		a.Saves = int(float64(a.Saves) * float64(safe) / float64(a.Safe))
	}
	a.Safe = safe
}

// CatchUpSaves reads from the store what an attempt has saved. If the store does not answer, the output counts as not stored.
func (s *Storage) CatchUpSaves(ctx context.Context, a *model.Attempt) {
	if notes := s.Notes(a); notes != nil {
		saves, _ := notes.Saves(ctx)
		a.Progressed, a.OutputStored = a.Progressed || saves.Progress, saves.Output
	}
}

// Has reports whether the manifest that an attempt's agent has reported for a declared path can be read.
// A store in the market's shared folder cannot be asked, so there the agent's word stands.
func (s *Storage) Has(ctx context.Context, a *model.Attempt, path string) bool {
	store, err := s.Reachable()
	if store == nil {
		return err == nil
	}
	ctx, cancel := context.WithTimeout(ctx, StoreTimeout)
	defer cancel()
	found := func(name string) bool {
		_, err := checkpoint.Latest(ctx, store, name, s.run.ID)
		return err == nil
	}
	if path != s.run.Job.Output {
		return !s.run.HasSaved() || found(s.run.Name)
	}
	// A job that was cut short may have written no results yet. Those that lie among its checkpoints are stored there.
	wroteNone := a.Result == nil || !a.Result.OutputSaved
	return wroteNone || found(protocol.OutputName(s.run.Name)) || outputHoldsCheckpoints(s.run) && found(s.run.Name)
}

// Trace is what the store knows of an attempt whose machine cannot be asked.
type Trace struct {
	// Read is set if the store answered, so that no Result there means that the job had not ended.
	Read bool
	// Finished is set if the last checkpoint is that of a job that succeeded.
	Finished bool
	Result   *event.Finished
	// ResultAt is when the job ended, and Pulse the machine's last sign of life. Either may be zero.
	ResultAt, Pulse time.Time
}

// Trace reads what the store knows of an attempt.
func (s *Storage) Trace(ctx context.Context, a *model.Attempt) (t Trace) {
	notes := s.Notes(a)
	if notes == nil {
		return t
	}
	result, at, err := notes.Result(ctx)
	if err != nil {
		return t
	}
	t = Trace{Read: true, Result: result, ResultAt: at}
	t.Pulse, _ = notes.Pulse(ctx)
	if result == nil {
		ctx, cancel := context.WithTimeout(ctx, StoreTimeout)
		defer cancel()
		m, err := checkpoint.Latest(ctx, notes.Store, s.run.Name, s.run.ID)
		t.Finished = err == nil && m.Finished
	}
	return t
}
