package cli

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app/daemon"
	"github.com/gpu-snipe/snipe/internal/app/schedule"
	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (a *app) scheduleCommand() *cobra.Command {
	list := &cobra.Command{
		Use: "list", Short: "List the schedules with their next times", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return a.listSchedules() },
	}
	remove := &cobra.Command{
		Use: "remove NAME", Short: "Remove a schedule; a run that it has begun goes on", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return a.removeSchedule(args[0]) },
	}
	return parent("schedule", "Hunt at set times, such as the cheap hours", a.scheduleAddCommand(), list, remove)
}

func (a *app) scheduleAddCommand() *cobra.Command {
	s := schedule.Schedule{Window: schedule.DefaultWindow}
	draft := job.NewDraft()
	var file string
	cmd := &cobra.Command{
		Use: "add NAME --cron LINE [flags] [-- COMMAND...]", Short: "Check a job now, and have the daemon run it at set times",
		Long: `Check a job now, and have the daemon run it at set times. Its flags are those of a run, and are kept as they are now.
With --until, each time goes on from the last checkpoint until the job is done. Without it, the job is run every time.`,
		Example: `  snipe schedule add nightly --cron "0 1 * * *" --timezone Asia/Shanghai --until 08:00 -f train.yaml`,
		Args: func(cmd *cobra.Command, args []string) error {
			if names, _ := splitAtDash(cmd, args); len(names) != 1 {
				return msg.ScheduleNeedsName.With()
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			s.Name, draft.Command = args[0], args[1:]
			if file != "" {
				if err := draft.ApplyFile(file); err != nil {
					return err
				}
			}
			return a.addSchedule(cmd, &s, draft)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&s.Cron, "cron", "", "its times, as a `line` of crontab: minute, hour, day, month, weekday")
	window := job.Interval(&s.Window)
	flags.Var(jobFlag{window, window.Set}, "window", "hunt for this `long` after each of its times")
	flags.StringVarP(&file, "file", "f", "", "a job `file`")
	bindJob(cmd, draft)
	_ = cmp.Or(cmd.MarkFlagRequired("cron"), flags.MarkHidden("detach")) // both exist
	return cmd
}

func (a *app) addSchedule(cmd *cobra.Command, s *schedule.Schedule, draft *job.Draft) error {
	cfg, err := a.settleJob(draft)
	if err != nil {
		return err
	}
	s.Job = draft.Job
	if err := s.Settle(); err != nil {
		return err
	}
	env, err := a.drivingEnv()
	if err != nil {
		return err
	}
	folder := schedule.FolderIn(env.Ledger.Home())
	if _, configured := cfg.Schedules()[s.Name]; configured || folder.Has(s.Name) {
		return msg.ScheduleExists.With("name", s.Name)
	}
	s.Config, s.Added = cfg.Path, env.Now()
	checking := *env
	if a.printer.JSON { // standard output is the schedule's
		checking.Show = a.sayAside
	}
	if err := pool.Check(cmd.Context(), &checking, s.JobAt(s.Next(s.Added))); err != nil {
		return err
	}
	s.Added = env.Now() // a time that passed during the checks is not caught up
	if err := folder.Add(s); err != nil {
		return msg.LedgerWriteFailed.With("detail", err)
	}
	if s.Job.Until != "" && s.Job.HasWork() && s.Job.Checkpoint == "" {
		a.printer.Say(msg.UntilStartsOver.With())
	}
	status, _ := s.Status(env.Ledger, env.Now()) // it has had no run
	defer a.sayWhoFires(env)
	if a.printer.JSON {
		return a.printer.Value(status)
	}
	first := s.JobAt(status.Next[0]).Firing
	a.printer.Answer(msg.ScheduleAdded.With("name", s.Name, "opens", first.Opens, "closes", first.Closes.In(first.Opens.Location())))
	return nil
}

func (a *app) sayWhoFires(env *engine.Env) {
	if daemon.Running(env.Ledger.Home()) {
		a.printer.Say(msg.DaemonFires.With())
	} else {
		a.printer.Say(msg.NoDaemon.With())
	}
}

var scheduleStates = map[schedule.State]*msg.Template{
	schedule.Waiting: msg.ScheduleWaiting, schedule.Running: msg.StateRunning, schedule.Done: msg.ScheduleDone,
}

func (a *app) listSchedules() error {
	cfg, err := a.loadConfig("")
	if err != nil {
		return err
	}
	env, err := a.env()
	if err != nil {
		return err
	}
	configured, configErr := schedule.Configured(cfg)
	all, addedErr := schedule.FolderIn(env.Ledger.Home()).Beside(configured)
	statuses, rows := []schedule.Status{}, [][]any{}
	for _, s := range all {
		status, err := s.Status(env.Ledger, env.Now())
		if err != nil {
			return err
		}
		statuses = append(statuses, status)
		rows = append(rows, []any{
			s.Name, s.Cron, cmp.Or(status.Timezone, "-"), msg.Format(s.Window), cmp.Or(status.Until, "-"),
			scheduleStates[status.State].With().In(env.Lang), cmp.Or(status.LastRun, "-"), cmp.Or(writeTimes(status.Next), "-"),
		})
	}
	if len(all) > 0 && !daemon.Running(env.Ledger.Home()) {
		defer a.printer.Say(msg.NoDaemon.With())
	}
	if err := cmp.Or(configErr, addedErr); err != nil && len(all) == 0 {
		return err
	}
	return cmp.Or(a.listing(statuses, msg.SchedulesHeader.With(), rows, msg.NoSchedules.With()), configErr, addedErr)
}

func writeTimes(times []time.Time) string {
	written := make([]string, len(times))
	for i, at := range times {
		written[i] = at.Format("01-02 15:04")
	}
	return msg.Format(written)
}

func (a *app) removeSchedule(name string) error {
	env, err := a.env()
	if err != nil {
		return err
	}
	folder := schedule.FolderIn(env.Ledger.Home())
	if !folder.Has(name) {
		return a.whyNotRemoved(folder, name)
	}
	if err := folder.Remove(name); err != nil {
		return msg.LedgerWriteFailed.With("detail", err)
	}
	a.printer.Say(msg.ScheduleRemoved.With("name", name))
	last, err := env.Ledger.LastScheduled(name)
	if last != nil && last.Closed.IsZero() {
		a.printer.Say(msg.ScheduleLeftRun.With("run", last.ID))
	}
	return err
}

func (a *app) whyNotRemoved(folder schedule.Folder, name string) error {
	cfg, err := a.loadConfig("")
	if err != nil {
		return err
	}
	if _, configured := cfg.Schedules()[name]; configured {
		return msg.ScheduleConfigured.With("name", name, "file", cfg.Path)
	}
	names := slices.Collect(maps.Keys(cfg.Schedules()))
	added, _ := folder.List() // they are only for the hint
	for _, s := range added {
		names = append(names, s.Name)
	}
	if len(names) == 0 {
		return msg.NoSchedules.With()
	}
	return msg.UnknownSchedule.With("name", name, "near", suggest.Near(name, names))
}
