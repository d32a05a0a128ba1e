package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func statusRow(s app.RunStatus, lang msg.Lang, now time.Time) []any {
	state, gpu, checkpoint := s.StateText(lang), "-", "-"
	if s.Stalled() {
		state = msg.StateOrphaned.With("state", state).In(lang)
	}
	if s.GPUs > 0 {
		gpu = fmt.Sprintf("%d × %s", s.GPUs, s.GPU)
	}
	if !s.LastCheckpoint.IsZero() {
		checkpoint = msg.Ago.With("duration", max(now.Sub(s.LastCheckpoint), time.Second)).In(lang)
	}
	return []any{s.ID, s.Name, state, s.Created.Local().Format("01-02 15:04"), gpu, cmp.Or(s.Instance, "-"), s.CostText(), checkpoint}
}

func (c runCommands) statusCommand() *cobra.Command {
	var last int
	cmd := &cobra.Command{
		Use: "status [RUN]", Short: "List runs, or show one with its history", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			runs, err := c.app().RunsBestEffort()
			if err != nil {
				return err
			}
			if len(args) == 1 {
				return c.showRun(cmd.Context(), runs, args[0])
			}
			return c.listRuns(cmd.Context(), runs, last)
		},
	}
	cmd.Flags().IntVarP(&last, "last", "n", 10, "list this many of the latest runs, besides all that are open")
	return cmd
}

func (c runCommands) listRuns(ctx context.Context, runs *app.Service, last int) error {
	statuses, err := runs.List(ctx, last)
	if err != nil {
		return err
	}
	var rows [][]any
	for _, status := range statuses {
		rows = append(rows, statusRow(status, c.printer.Lang, runs.Now()))
	}
	defer c.remind(false, statuses...)
	return c.listing(statuses, msg.RunsHeader.With(), rows, msg.NoRuns.With())
}

func (c runCommands) showRun(ctx context.Context, runs *app.Service, ref string) error {
	status, err := runs.Get(ctx, ref)
	if err != nil {
		return err
	}
	if c.printer.JSON {
		return c.printer.Value(status)
	}
	c.printer.Table(msg.RunsHeader.With(), [][]any{statusRow(status, c.printer.Lang, runs.Now())})
	fmt.Fprintln(c.printer.Out)
	c.printer.History(status.Events)
	c.remind(true, status)
	return nil
}

// remind says how far those runs have come, and what they still need. Of one that has ended it says the first only if evenIfEnded is set.
func (c runCommands) remind(evenIfEnded bool, statuses ...app.RunStatus) {
	var notes []*msg.Message
	sweeps := map[*app.SweepStatus]bool{nil: true}
	for _, status := range statuses {
		if status.Progress != nil && (evenIfEnded || status.State == "running") {
			notes = append(notes, msg.RunProgress.With("run", status.Name, "progress", status.Progress.Text(c.printer.Lang)))
		}
		if !sweeps[status.Sweep] {
			sweeps[status.Sweep], notes = true, append(notes, status.Sweep.Note())
		}
		notes = append(notes, status.Notes()...)
	}
	if c.printer.JSON || len(notes) == 0 {
		return
	}
	fmt.Fprintln(c.printer.Out)
	for _, note := range notes {
		c.printer.Answer(note)
	}
}
