package app

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/gpu-snipe/snipe/internal/app/schedule"
	"github.com/gpu-snipe/snipe/internal/base/awake"
	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Schedules are the jobs that the daemon runs at set times.
type Schedules struct {
	runs   *Service
	folder schedule.Folder
}

// Schedules returns those of the configuration in force, and those that were added.
func (s *Service) Schedules() Schedules { return Schedules{s, schedule.FolderIn(s.env.Ledger.Home())} }

// Add runs the preflight of a schedule's job, and keeps the schedule. It must have been settled.
func (s Schedules) Add(ctx context.Context, added *schedule.Schedule) (schedule.Status, error) {
	env := s.runs.env
	cfg, err := env.Config("")
	if err != nil {
		return schedule.Status{}, err
	}
	if _, configured := cfg.Schedules()[added.Name]; configured || s.folder.Has(added.Name) {
		return schedule.Status{}, msg.ScheduleExists.With("name", added.Name)
	}
	added.Config, added.Added = cfg.Path, env.Now()
	if err := s.runs.Check(ctx, added.JobAt(added.Next(added.Added))); err != nil {
		return schedule.Status{}, err
	}
	added.Added = env.Now() // a time that passed during the checks is not caught up
	if err := s.folder.Add(added); err != nil {
		return schedule.Status{}, msg.LedgerWriteFailed.With("detail", err)
	}
	if added.Job.Until != "" && added.Job.HasWork() && added.Job.Checkpoint == "" {
		s.runs.say(msg.UntilStartsOver.With())
	}
	if awake.MaySleep() {
		s.runs.say(msg.ComputerSleeps.With())
	}
	status, _ := added.Status(env.Ledger, env.Now()) // the error is about its last run, and it has had none
	return status, nil
}

// all returns the schedules that can be read. An error beside them is about one that cannot.
func (s Schedules) all() ([]*schedule.Schedule, error) {
	cfg, err := s.runs.env.Config("")
	if err != nil {
		return nil, err
	}
	configured, configErr := schedule.Configured(cfg)
	all, addedErr := s.folder.Beside(configured)
	return all, cmp.Or(configErr, addedErr)
}

func (s Schedules) find(name string) (*schedule.Schedule, error) {
	all, err := s.all()
	if at := slices.IndexFunc(all, func(each *schedule.Schedule) bool { return each.Name == name }); at >= 0 {
		return all[at], nil
	}
	return nil, cmp.Or(err, s.whyNotRemoved(name))
}

// Pause keeps a schedule from firing, or lets it fire again from its next time on. A run that it has begun goes on.
func (s Schedules) Pause(name string, paused bool) (schedule.Status, error) {
	found, err := s.find(name)
	if err != nil {
		return schedule.Status{}, err
	}
	if found.Pause.Paused != paused {
		found.Pause = schedule.Pause{Paused: paused, Changed: s.runs.Now()}
		if err := s.folder.SetPause(name, found.Pause); err != nil {
			return schedule.Status{}, msg.LedgerWriteFailed.With("detail", err)
		}
	}
	return found.Status(s.runs.env.Ledger, s.runs.Now())
}

// WorkNow returns a schedule's job as if one of its times had come now.
func (s Schedules) WorkNow(name string) (Work, error) {
	found, err := s.find(name)
	if err != nil {
		return Work{}, err
	}
	last, err := s.runs.env.Ledger.LastScheduled(name)
	if last != nil && last.Outcome == nil {
		return Work{}, msg.StillUnderWay.With("run", last.ID)
	}
	return Work{Job: found.JobAt(s.runs.Now()), Config: found.Config}, err
}

// List describes the schedules that can be read. An error beside them is about one that cannot.
func (s Schedules) List() ([]schedule.Status, error) {
	env := s.runs.env
	all, unreadable := s.all()
	statuses := []schedule.Status{}
	for _, each := range all {
		status, err := each.Status(env.Ledger, env.Now())
		if err != nil {
			return nil, err
		}
		statuses = append(statuses, status)
	}
	return statuses, unreadable
}

// Remove removes a schedule that was added. A run that it has begun goes on.
func (s Schedules) Remove(name string) error {
	if !s.folder.Has(name) {
		return s.whyNotRemoved(name)
	}
	if err := s.folder.Remove(name); err != nil {
		return msg.LedgerWriteFailed.With("detail", err)
	}
	s.runs.say(msg.ScheduleRemoved.With("name", name))
	last, err := s.runs.env.Ledger.LastScheduled(name)
	if last != nil && last.Closed.IsZero() {
		s.runs.say(msg.ScheduleLeftRun.With("run", last.ID))
	}
	return err
}

func (s Schedules) whyNotRemoved(name string) error {
	cfg, err := s.runs.env.Config("")
	if err != nil {
		return err
	}
	if _, configured := cfg.Schedules()[name]; configured {
		return msg.ScheduleConfigured.With("name", name, "file", cfg.Path)
	}
	names := slices.Collect(maps.Keys(cfg.Schedules()))
	added, _ := s.folder.List() // they are only for the hint
	for _, each := range added {
		names = append(names, each.Name)
	}
	if len(names) == 0 {
		return msg.NoSchedules.With()
	}
	return msg.UnknownSchedule.With("name", name, "near", suggest.Near(name, names))
}
