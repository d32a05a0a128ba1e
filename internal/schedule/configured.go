package schedule

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/gpu-snipe/snipe/internal/config"
	"github.com/gpu-snipe/snipe/internal/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Configured returns the schedules in a configuration.
func Configured(cfg *config.Config) (all []*Schedule, err error) {
	for _, name := range slices.Sorted(maps.Keys(cfg.Schedules())) {
		s, err := configured(cfg, name, cfg.Schedules()[name])
		if err != nil {
			return nil, msg.BadSchedule.With("name", name, "file", cfg.Path, "detail", err)
		}
		all = append(all, s)
	}
	return all, nil
}

func configured(cfg *config.Config, name string, entry config.Schedule) (*Schedule, error) {
	if entry.Job.File == "" && len(entry.Job.Keys) == 0 {
		return nil, msg.ScheduleNeedsJob.With()
	}
	s := &Schedule{Name: name, Cron: entry.Cron.Text, Window: time.Duration(entry.Window), Config: cfg.Path}
	flags, dir := pflag.NewFlagSet("", pflag.ContinueOnError), filepath.Dir(cfg.Path)
	s.Job.Bind(flags)
	err := cmp.Or(s.Job.Apply(flags, job.Keys{"timezone": entry.Timezone, "until": entry.Until}, cfg.Path), s.Job.Apply(flags, entry.Job.Keys, cfg.Path))
	if err == nil && entry.Job.File != "" {
		s.JobFile = job.LocalPath(dir, entry.Job.File)
		dir, err = filepath.Dir(s.JobFile), s.Job.ApplyFile(flags, s.JobFile)
	}
	if err = cmp.Or(err, s.Job.Apply(flags, cfg.Defaults(), cfg.Path)); err != nil {
		return nil, err
	}
	return s, cmp.Or(s.Job.Settle(dir, cfg.LookupEnv), s.Settle())
}

// Beside returns the folder's schedules among the configured ones, by name. With an error it returns those that can run.
func (f Folder) Beside(configured []*Schedule) ([]*Schedule, error) {
	all := slices.Clone(configured)
	added, err := f.List()
	for _, s := range added {
		if at := slices.IndexFunc(configured, func(other *Schedule) bool { return other.Name == s.Name }); at >= 0 {
			err = msg.ScheduleTwice.With("name", s.Name, "file", configured[at].Config)
		} else {
			all = append(all, s)
		}
	}
	slices.SortFunc(all, func(a, b *Schedule) int { return cmp.Compare(a.Name, b.Name) })
	return all, err
}
