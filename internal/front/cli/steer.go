package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c runCommands) extendCommand() *cobra.Command {
	var extension job.Extension
	cmd := &cobra.Command{
		Use: "extend [RUN|MACHINE]", Short: "Add time or money to the limits of a run that is under way", Args: cobra.MaximumNArgs(1),
		Example: `  snipe extend train --time 2h
  snipe extend dev --budget 10`,
		RunE: func(cmd *cobra.Command, args []string) error {
			runs, err := c.app().Runs()
			if err != nil {
				return err
			}
			ctx, stop := app.UntilCommand(cmd.Context(), catchSignals(nil))
			defer stop()
			answer, err := runs.Extend(ctx, optional(args), extension)
			if err == nil && c.printer.JSON {
				return c.printer.Value(answer)
			} else if err == nil {
				c.printer.Answer(answer)
			}
			return err
		},
	}
	cmd.Flags().Func("time", "put --max-time and --until off by this `long`, and keep an idle machine on for as long", parsing(&extension.Time, units.Duration))
	cmd.Flags().Func("budget", "add this `amount` to --budget", parsing(&extension.Budget, bidding.ParseMoney))
	return cmd
}

func (c runCommands) retryCommand() *cobra.Command {
	var detach bool
	cmd := &cobra.Command{
		Use: "retry [RUN]", Short: "Run a job again that has failed or was stopped, from its last checkpoint", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.start(cmd.Context(), detach, func(runs *app.Service) (app.Work, error) { return runs.Again(cmd.Context(), optional(args)) })
		},
	}
	cmd.Flags().BoolVar(&detach, "detach", false, "return once the job has started")
	return cmd
}

// start sees the work through that find returns.
func (s *session) start(ctx context.Context, detach bool, find func(*app.Service) (app.Work, error)) error {
	runs, err := s.steeredRuns()
	if err != nil {
		return err
	}
	work, err := find(runs)
	if err != nil {
		return err
	}
	work.Job.Detach = detach
	s.status, err = runs.Start(ctx, work)
	return err
}

func (c runCommands) waitCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use: "wait [RUN]", Short: "Wait for a run or a sweep to end, and exit with its status", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			runs, err := c.app().RunsBestEffort()
			if err != nil {
				return err
			}
			ctx := cmd.Context()
			if timeout > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, timeout)
				defer cancel()
			}
			if c.status, err = runs.Wait(ctx, optional(args)); err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
				return msg.StillNotEnded.With("duration", timeout)
			}
			return err
		},
	}
	cmd.Flags().Func("timeout", "give up waiting after this `long`, with status 124; the run goes on", parsing(&timeout, units.Duration))
	return cmd
}
