package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/app/daemon"
	"github.com/gpu-snipe/snipe/internal/app/schedule"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c scheduleCommands) scheduleCommand() *cobra.Command {
	list := &cobra.Command{
		Use: "list", Short: "List the schedules with their next times", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return c.listSchedules() },
	}
	remove := &cobra.Command{
		Use: "remove NAME", Short: "Remove a schedule; a run that it has begun goes on", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return c.removeSchedule(args[0]) },
	}
	pause := &cobra.Command{
		Use: "pause NAME", Short: "Keep a schedule from firing; a run that it has begun goes on", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return c.pauseSchedule(args[0], true) },
	}
	resume := &cobra.Command{
		Use: "resume NAME", Short: "Let a paused schedule fire again, from its next time on", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return c.pauseSchedule(args[0], false) },
	}
	return parent("schedule", "Hunt at set times, such as the cheap hours", c.scheduleAddCommand(), list, c.scheduleRunCommand(), pause, resume, remove)
}

func (c scheduleCommands) scheduleRunCommand() *cobra.Command {
	var detach bool
	cmd := &cobra.Command{
		Use: "run NAME", Short: "Run a schedule's job now", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.start(cmd.Context(), detach, func(runs *app.Service) (app.Work, error) { return runs.Schedules().WorkNow(args[0]) })
		},
	}
	cmd.Flags().BoolVar(&detach, "detach", false, "return once the job has started")
	return cmd
}

func (c scheduleCommands) pauseSchedule(name string, paused bool) error {
	runs, err := c.app().Runs()
	if err != nil {
		return err
	}
	status, err := runs.Schedules().Pause(name, paused)
	switch {
	case err != nil:
		return err
	case c.printer.JSON:
		return c.printer.Value(status)
	case paused:
		c.printer.Answer(msg.SchedulePaused.With("name", name))
	default:
		c.printer.Answer(msg.ScheduleResumed.With("name", name, "times", cmp.Or(writeTimes(status.Next), "-")))
	}
	return nil
}

func (c scheduleCommands) scheduleAddCommand() *cobra.Command {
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
			return c.addSchedule(cmd, &s, draft)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&s.Cron, "cron", "", "its times, as a `line` of crontab: minute, hour, day, month, weekday")
	window := job.Interval(&s.Window)
	flags.Var(jobFlag{window, window.Set}, "window", "hunt for this `long` after each of its times")
	flags.StringVarP(&file, "file", "f", "", "a job `file`")
	bindJob(cmd, draft)
	_ = cmp.Or(cmd.MarkFlagRequired("cron"), flags.MarkHidden("detach")) // cannot fail: both flags exist
	return cmd
}

func (c scheduleCommands) addSchedule(cmd *cobra.Command, s *schedule.Schedule, draft *job.Draft) (err error) {
	s.Job, err = c.app().Complete(draft)
	if err != nil {
		return err
	}
	if err := s.Settle(); err != nil {
		return err
	}
	runs, err := c.steeredRuns()
	if err != nil {
		return err
	}
	if c.printer.JSON { // standard output is the schedule's
		runs = runs.Showing(app.NoticesTo(c.printer.Say))
	}
	status, err := runs.Schedules().Add(cmd.Context(), s)
	if err != nil {
		return err
	}
	defer c.sayWhoFires()
	if c.printer.JSON {
		return c.printer.Value(status)
	}
	first := s.JobAt(status.Next[0]).Firing
	c.printer.Answer(msg.ScheduleAdded.With("name", s.Name, "opens", first.Opens, "closes", first.Closes.In(first.Opens.Location())))
	return nil
}

func (c scheduleCommands) sayWhoFires() {
	if c.daemonRuns() {
		c.printer.Say(msg.DaemonFires.With())
	} else {
		c.printer.Say(msg.NoDaemon.With())
	}
}

func (c scheduleCommands) listSchedules() error {
	runs, err := c.app().Runs()
	if err != nil {
		return err
	}
	statuses, unreadable := runs.Schedules().List()
	if unreadable != nil && len(statuses) == 0 {
		return unreadable
	}
	var rows [][]any
	for _, s := range statuses {
		last := "-"
		if s.Last != nil {
			last = s.LastRun + " " + s.Last.StateText(c.printer.Lang)
		}
		if s.Trouble != nil {
			defer c.printer.Say(s.Trouble)
		}
		rows = append(rows, []any{
			s.Name, s.Cron, cmp.Or(s.Timezone, "-"), msg.Format(s.Window.Duration()), cmp.Or(s.Until, "-"),
			s.State.Message().In(c.printer.Lang), last, cmp.Or(writeTimes(s.Next), "-"),
		})
	}
	if len(statuses) > 0 && !c.daemonRuns() {
		defer c.printer.Say(msg.NoDaemon.With())
	}
	return cmp.Or(c.listing(statuses, msg.SchedulesHeader.With(), rows, msg.NoSchedules.With()), unreadable)
}

func writeTimes(times []time.Time) string {
	written := make([]string, len(times))
	for i, at := range times {
		written[i] = at.Format("01-02 15:04")
	}
	return msg.Format(written)
}

func (c scheduleCommands) removeSchedule(name string) error {
	runs, err := c.app().Runs()
	if err != nil {
		return err
	}
	return runs.Schedules().Remove(name)
}

func (c scheduleCommands) daemonRuns() bool {
	home, err := c.app().StateDir()
	return err == nil && daemon.Running(home)
}
