package pool

import (
	"cmp"
	"context"

	"github.com/gpu-snipe/snipe/internal/engine/queue"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/inputs"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// lineage decides in preflight what a run carries on from.
type lineage struct {
	*session
	// sameDisk is the lease whose machine holds the only checkpoints, if the run carries on from such.
	sameDisk *model.Lease
}

// check decides what the run starts from. A name carries on its unfinished run of the
// same command; any other reuse must say --from or --fresh. A store's manifests have the last
// word, because a job may have finished with nobody watching.
func (l *lineage) check(ctx context.Context) error {
	previous, err := l.lastStarted(ctx, l.run.Name)
	if err != nil {
		return err
	}
	l.followSchedule(previous)
	l.run.Resume = inputs.Resume{Fresh: l.run.Job.Fresh}
	switch {
	case l.run.Job.Fresh:
		return nil
	case l.run.Job.From != "":
		if previous, err = l.resolveFrom(); err != nil {
			return err
		}
	case previous == nil:
	case previous.Outcome.Succeeded():
		return msg.NameFinished.With("name", l.run.Name)
	case previous.Job.Fingerprint() != l.run.Job.Fingerprint():
		return msg.NameOtherCommand.With("name", l.run.Name)
	case previous.EndedBy(model.Unseen) && l.run.Job.Store == "":
		return msg.NameEndedUnseen.With("name", l.run.Name)
	}
	if l.run.Job.Checkpoint == "" {
		return nil
	}
	if previous != nil {
		l.followCheckpoints(previous)
	}

	store, err := l.work.Store.Reachable()
	if store == nil || err != nil {
		return err
	}
	m, err := l.run.Resume.Choose(ctx, store, l.work.Store.Origin(0))
	if m != nil {
		l.run.Resume.Expected = true
		l.log.Notice(msg.WillResume.With("name", m.Name, "generation", m.Generation, "time", m.Created.Local()))
	}
	return err
}

// followSchedule chooses between starting afresh and carrying on for a schedule's later runs, where there is nobody to ask.
// The schedule's own --from and --fresh apply only to its first run, except that --fresh always applies without --until.
func (l *lineage) followSchedule(previous *model.State) {
	j := &l.run.Job
	if previous == nil || j.Firing.Schedule == "" || !j.Firing.SameSchedule(previous.Job.Firing) {
		return
	}
	unseen := previous.EndedBy(model.Unseen)
	j.Fresh = j.Checkpoint == "" || previous.Outcome.Succeeded() || previous.Job.Fingerprint() != j.Fingerprint() || j.Until == "" && (j.Fresh || unseen)
	j.From = ""
	if unseen && !j.Fresh && j.Store == "" { // carrying on is safe: if the job had finished, its last checkpoint tells it so
		j.From = previous.ID
	}
}

// lastStarted returns the latest run of that name whose job began, or nil. None may be under way.
func (l *lineage) lastStarted(ctx context.Context, name string) (*model.State, error) {
	runs, err := l.env.Ledger.Named(name)
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		if run.Outcome == nil {
			run = *Refresh(ctx, l.env, &run).State
			if run.Outcome == nil {
				return nil, msg.NameInUse.With("name", name, "run", run.ID)
			}
		}
		if run.LastWorked() != nil {
			return &run, nil
		}
	}
	return nil, nil // a new name is no error
}

// resolveFrom reads --from as a run in the ledger, or else as a name in the store.
func (l *lineage) resolveFrom() (*model.State, error) {
	from, err := l.env.Ledger.Find(l.run.Job.From)
	switch {
	case msg.UnknownRun.Is(err) && l.run.Job.Store != "":
		l.run.Resume.FromName = l.run.Job.From
		return nil, nil // known only to the store
	case err != nil:
		return nil, err
	}
	l.run.Resume.FromName = from.Name
	if from.Name != l.run.Job.From {
		l.run.Resume.FromRun = from.ID
	}
	if l.run.Job.Store == "" && from.LastWorked() == nil {
		return nil, msg.NothingToResume.With("name", l.run.Job.From)
	}
	return from, nil
}

// followCheckpoints keeps the run where the previous one's checkpoints can be found.
func (l *lineage) followCheckpoints(previous *model.State) {
	worked := previous.LastWorked()
	if worked == nil {
		return
	}
	run, held := l.run, previous.LeaseOf(worked)
	store, _ := l.work.Store.Config() // it has been checked
	if store == nil {
		l.stayOnDisk(held, worked.Dir)
		return
	}
	if before := previous.Resume; run.Job.From == "" && (before.Fresh || before.FromName != "") {
		// The previous run had --fresh or --from, and may have saved nothing.
		// Keep its choice, or the name's older checkpoints would be resumed.
		run.Resume = inputs.Resume{Fresh: before.Fresh, FromName: before.FromName, FromRun: before.FromRun, Unless: append(before.Unless, previous.ID)}
	}
	run.Resume.Expected = previous.Job.Store != "" && (previous.Resume.Expected || !worked.LastCheckpoint.IsZero())
	if store.Dir() != "" && held.Region != "" && len(run.Job.Regions)+len(run.Job.Instances) == 0 {
		run.Job.Regions = []string{held.Region}
		if m := l.accounts.Named(held.Account); m != nil {
			l.accounts.Keep(m)
		}
		l.log.Notice(msg.RegionPinned.With("region", held.Region))
	}
}

func (l *lineage) stayOnDisk(held *model.Lease, dir string) {
	j := &l.run.Job
	l.run.Resume.Expected, l.sameDisk = true, held
	j.RemoteDir = cmp.Or(j.RemoteDir, dir)
	if m := l.accounts.Named(held.Account); m != nil && j.Firing.Schedule != "" { // a schedule has no user to add --instance, so it is added here
		j.Instances, l.run.Pool.SharedAccounts, l.places.All = []string{held.Instance}, nil, nil
		l.accounts.Keep(m)
	}
}

// checkSameDisk refuses to carry on elsewhere from checkpoints that never left their machine.
func (l *lineage) checkSameDisk() error {
	held, instances := l.sameDisk, l.run.Job.Instances
	switch place := l.places.Of(held); {
	case held == nil:
	case place != nil:
		l.run.Pool.Pinned, l.places.All = &model.Pin{Account: place.Account, Host: place.Host}, []*queue.Place{place}
	case !held.Rented():
		return msg.CheckpointsOnShared.With("account", held.Account, "host", held.Instance)
	case len(instances) != 1 || !l.accounts.HasDiskOf(held, instances[0]) || len(l.places.All) > 0:
		return msg.CheckpointsElsewhere.With("instance", held.Instance)
	}
	return nil
}
