package schedule

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/yamlfile"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

// Configured returns the schedules in a configuration.
func Configured(cfg *config.Config) (all []*Schedule, err error) {
	for _, name := range slices.Sorted(maps.Keys(cfg.Schedules())) {
		s, err := Named(cfg, name)
		if err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	return all, nil
}

// Named returns one of them.
func Named(cfg *config.Config, name string) (*Schedule, error) {
	entry := cfg.Schedules()[name]
	s, err := configured(cfg, name, entry)
	if msg.BadCron.Is(err) {
		err = yamlfile.At(entry.Cron.Line, "", err)
	}
	if err != nil {
		return nil, msg.BadSchedule.With("name", name, "file", cfg.Path, "detail", err)
	}
	return s, nil
}

func configured(cfg *config.Config, name string, entry config.Schedule) (*Schedule, error) {
	if entry.Job.File == "" && len(entry.Job.Keys) == 0 {
		return nil, msg.ScheduleNeedsJob.With()
	}
	s := &Schedule{Name: name, Cron: entry.Cron.Text, Window: time.Duration(entry.Window), Config: cfg.Path}
	draft := job.NewDraft()
	if err := draft.Apply(job.Keys{"timezone": entry.Timezone, "until": entry.Until}, cfg.Path); err != nil {
		return nil, err
	}
	dir, err := cfg.ApplyJob(draft, entry.Job)
	if err = cmp.Or(err, draft.Apply(cfg.Defaults(), cfg.Path)); err != nil {
		return nil, err
	}
	s.JobFile = draft.File
	s.Job = draft.Job
	return s, cmp.Or(s.Job.Settle(dir, cfg.LookupEnv), s.Settle())
}
