package pool

import (
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/inputs"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// checkLineage decides what the run starts from. A name carries on its unfinished run of the
// same command; any other reuse must say --from or --fresh. A store's manifests have the last
// word, because a job may have finished with nobody watching.
func (c *controller) checkLineage(ctx context.Context) error {
	previous, err := c.lastStarted(ctx, c.Name)
	if err != nil {
		return err
	}
	c.followSchedule(previous)
	c.Resume = inputs.Resume{Fresh: c.Job.Fresh}
	switch {
	case c.Job.Fresh:
		return nil
	case c.Job.From != "":
		if previous, err = c.resolveFrom(); err != nil {
			return err
		}
	case previous == nil:
	case previous.Outcome.Succeeded():
		return msg.NameFinished.With("name", c.Name)
	case previous.Job.Fingerprint() != c.Job.Fingerprint():
		return msg.NameOtherCommand.With("name", c.Name)
	case msg.EndedUnseen.Is(previous.Outcome.Reason) && c.Job.Store == "":
		return msg.NameEndedUnseen.With("name", c.Name)
	}
	if c.Job.Checkpoint == "" {
		return nil
	}
	if previous != nil {
		c.followCheckpoints(previous)
	}

	store, err := c.reachableStore()
	if store == nil || err != nil {
		return err
	}
	m, err := c.Resume.Choose(ctx, store, c.origin(0))
	if m != nil {
		c.Resume.Expected = true
		c.notice(msg.WillResume.With("name", m.Name, "generation", m.Generation, "time", m.Created.Local()))
	}
	return err
}

// followSchedule says for a schedule what the user would be asked. Its --from and --fresh are for its first run,
// except that one without --until may always start afresh.
func (c *controller) followSchedule(previous *model.State) {
	j := &c.Job
	if previous == nil || j.Firing.Schedule == "" || !j.Firing.SameSchedule(previous.Job.Firing) {
		return
	}
	unseen := msg.EndedUnseen.Is(previous.Outcome.Reason)
	j.Fresh = j.Checkpoint == "" || previous.Outcome.Succeeded() || previous.Job.Fingerprint() != j.Fingerprint() || j.Until == "" && (j.Fresh || unseen)
	if j.From = ""; unseen && !j.Fresh && j.Store == "" { // had it finished, its last checkpoint would tell the job so
		j.From = previous.ID
	}
}

// lastStarted returns the latest run of that name whose job began, or nil. None may be under way.
func (c *controller) lastStarted(ctx context.Context, name string) (*model.State, error) {
	runs, err := c.env.Ledger.Named(name)
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		if run.Outcome == nil {
			if run = *Refresh(ctx, c.env, &run).State; run.Outcome == nil {
				return nil, msg.NameInUse.With("name", name, "run", run.ID)
			}
		}
		if lastWorked(&run) != nil {
			return &run, nil
		}
	}
	return nil, nil // a new name is no error
}

// lastWorked returns the last attempt whose job began, or may have while nobody watched.
func lastWorked(run *model.State) *model.Attempt {
	if run.Outcome != nil && msg.EndedUnseen.Is(run.Outcome.Reason) {
		return run.Attempt()
	}
	for i, a := range slices.Backward(run.Attempts) {
		if a.JobStarted {
			return &run.Attempts[i]
		}
	}
	return nil
}

// resolveFrom reads --from as a run in the ledger, or else as a name in the store.
func (c *controller) resolveFrom() (*model.State, error) {
	from, err := c.env.Ledger.Find(c.Job.From)
	switch {
	case msg.UnknownRun.Is(err) && c.Job.Store != "":
		c.Resume.FromName = c.Job.From
		return nil, nil // known only to the store
	case err != nil:
		return nil, err
	}
	if c.Resume.FromName = from.Name; from.Name != c.Job.From {
		c.Resume.FromRun = from.ID
	}
	if c.Job.Store == "" && lastWorked(from) == nil {
		return nil, msg.NothingToResume.With("name", c.Job.From)
	}
	return from, nil
}

// followCheckpoints keeps the run where the previous one's checkpoints can be found.
func (c *controller) followCheckpoints(previous *model.State) {
	worked := lastWorked(previous)
	if worked == nil {
		return
	}
	store, _ := c.store() // checked before
	if store == nil {
		c.Resume.Expected, c.sameDisk = true, worked
		if c.Job.RemoteDir == "" {
			c.Job.RemoteDir = worked.Dir
		}
		if m := c.marketNamed(worked.Account); m != nil && c.Job.Firing.Schedule != "" { // nobody is there to add --instance
			c.Job.Instances, c.Sites, c.seats = []string{worked.Instance}, nil, nil
			c.keepMarkets([]*market{m})
		}
		return
	}
	if before := previous.Resume; c.Job.From == "" && (before.Fresh || before.FromName != "") {
		// That run turned away from the name's older checkpoints, and may have saved none of its own.
		c.Resume = inputs.Resume{Fresh: before.Fresh, FromName: before.FromName, FromRun: before.FromRun, Unless: append(before.Unless, previous.ID)}
	}
	c.Resume.Expected = previous.Job.Store != "" && (previous.Resume.Expected || !worked.LastCheckpoint.IsZero())
	if store.Dir() != "" && worked.Region != "" && len(c.Job.Regions)+len(c.Job.Instances) == 0 {
		if c.Job.Regions = []string{worked.Region}; c.marketNamed(worked.Account) != nil {
			c.keepMarkets([]*market{c.marketNamed(worked.Account)})
		}
		c.notice(msg.RegionPinned.With("region", worked.Region))
	}
}

// checkSameDisk refuses to carry on elsewhere from checkpoints that never left their machine.
func (c *controller) checkSameDisk() error {
	a := c.sameDisk
	switch s := c.seatOf(a); {
	case a == nil:
	case s != nil:
		c.Pinned, c.seats = &model.Pin{Account: s.Account, Host: s.Host}, []*seat{s}
	case a.Claim != 0:
		return msg.CheckpointsAtSite.With("account", a.Account, "host", a.Instance)
	case len(c.Job.Instances) != 1 || !c.hasDiskOf(a, c.Job.Instances[0]) || len(c.seats) > 0:
		return msg.CheckpointsElsewhere.With("instance", a.Instance)
	}
	return nil
}
