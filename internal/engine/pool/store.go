package pool

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/model"
)

// storePatience bounds a question to the store while a machine may bill.
const storePatience = 20 * time.Second

// reachableStore returns the job's store, or nil if it has none or it is a folder on the GPU machine.
func (c *controller) reachableStore() (checkpoint.Store, error) {
	config, err := c.store()
	if config != nil && config.Dir() == "" && err == nil && c.opened == nil {
		c.opened, err = c.env.OpenStore(*config)
	}
	if err != nil {
		return nil, err
	}
	return c.opened, nil
}

func outlivesMachine(store *checkpoint.StoreConfig, m *market) bool {
	if store == nil {
		return false
	}
	return store.Dir() == "" || agent.OnSharedDisk(store.Dir(), m.traits().SharedDir)
}

// store returns the job's store, or nil if it needs none.
func (c *controller) store() (*checkpoint.StoreConfig, error) {
	if c.Job.Store == "" || c.Job.Checkpoint == "" && c.Job.Output == "" && !c.Job.Spot && (len(c.Job.Data) == 0 || len(c.markets) == 0) {
		return nil, nil // no store is no error
	}
	store, err := c.config.Store(c.Job.Store)
	store.Bandwidth = cmp.Or(c.Job.Bandwidth, store.Bandwidth)
	return &store, err
}

func (c *controller) origin(attempt int) checkpoint.Origin {
	return checkpoint.Origin{Name: c.Name, RunID: c.ID, Attempt: attempt, Command: c.Job.Fingerprint()}
}

func (c *controller) notes() *agent.Notes {
	store, _ := c.reachableStore() // then there are none to be had
	if store == nil {
		return nil
	}
	return &agent.Notes{Store: store, Origin: c.origin(c.Attempt().Number)}
}

// checkpointIsSafe reports whether the run has a checkpoint that does not go with the machine.
func (c *controller) checkpointIsSafe(ctx context.Context) bool {
	if config, _ := c.store(); c.Job.Checkpoint == "" || !outlivesMachine(config, c.market()) {
		return false
	}
	store, _ := c.reachableStore() // checked in preflight
	if store == nil {
		return c.hasSaved()
	}
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	if c.Live() != nil {
		c.countUnseenWork(ctx)
	}
	resume := c.Resume
	resume.Saved = c.hasSaved()
	m, _ := resume.Choose(ctx, store, c.origin(0)) // one that cannot be read is not safe
	if a := c.Live(); a != nil && m != nil && m.RunID == c.ID && m.Attempt == a.Number && m.Created.After(a.LastCheckpoint) {
		a.LastCheckpoint = m.Created // it was saved while nobody watched
	}
	return m != nil
}

// catchUpSaves takes the store's word for what the live attempt's saves have achieved, which also covers those that nobody watched.
func (c *controller) catchUpSaves(ctx context.Context) {
	if notes := c.notes(); notes != nil {
		a := c.Live()
		saves, _ := notes.Saves(ctx) // then nothing is known to be stored
		a.Progressed, a.OutputStored = a.Progressed || saves.Progress, saves.Output
	}
}

func (c *controller) hasSaved() bool {
	return slices.ContainsFunc(c.Attempts, func(a model.Attempt) bool { return !a.LastCheckpoint.IsZero() })
}

// boundTo returns the rental whose disk, or whose region's shared folder, has the run's only checkpoints, or nil.
func (c *controller) boundTo() *model.Attempt {
	store, _ := c.store() // checked in preflight
	if a := lastWorked(c.State); a != nil && a.Claim == 0 && c.Job.Checkpoint != "" && (store == nil || store.Dir() != "") {
		return a
	}
	return nil
}

// onlyOnDisk reports whether the run can go on only on the machine that it had.
func (c *controller) onlyOnDisk() bool {
	store, _ := c.store()
	a := c.boundTo()
	return a != nil && !outlivesMachine(store, c.marketNamed(a.Account))
}
