package cli

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/base/home"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c runCommands) resumeCommand() *cobra.Command {
	var detach, again bool
	cmd := &cobra.Command{
		Use: "resume [RUN]", Short: "Reattach to a run, or continue one that was interrupted", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			runs, err := c.steeredRuns()
			if err != nil {
				return err
			}
			c.status, err = runs.Resume(cmd.Context(), app.ResumeRequest{Run: optional(args), Detach: detach, Again: again})
			return err
		},
	}
	cmd.Flags().BoolVar(&detach, "detach", false, "return once the job has started")
	cmd.Flags().BoolVar(&again, "again", false, "run the job again, from its last checkpoint, after a power-off has ended the run")
	return cmd
}

func (c runCommands) stopCommand() *cobra.Command {
	var release, force, all bool
	cmd := &cobra.Command{
		Use: "stop [RUN | --all]", Short: "End a run, save its work and switch its machine off", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			runs, err := c.app().RunsBestEffort()
			if err != nil {
				return err
			}
			runs, request := runs.SteeredBy(catchSignals(nil)), app.StopRequest{Run: optional(args), Release: release, Force: force}
			switch {
			case all && len(args) > 0:
				return msg.FlagsClash.With("a", "--all", "b", args[0])
			case all:
				return runs.StopAll(cmd.Context(), request)
			}
			return runs.Stop(cmd.Context(), request)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "end every open run and sweep, and stop the machines that they hold")
	cmd.Flags().BoolVar(&release, "release", false, "also delete the instances that the run made, with their disks")
	cmd.Flags().BoolVar(&force, "force", false, "delete an instance even if it holds results that were never fetched")
	return cmd
}

func (c runCommands) fetchCommand() *cobra.Command {
	var to string
	cmd := &cobra.Command{
		Use: "fetch [RUN [PATH]]", Short: "Download results that are still on a machine or in a store", Args: cobra.MaximumNArgs(2),
		Long: `Bring home a run's --output, or else its --checkpoint, or PATH in the job's folder.
They come from the store if they are there. Otherwise a stopped instance is started, without a GPU
where the market allows that, and stopped again.`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request := app.FetchRequest{Run: optional(args), Path: optional(args[min(len(args), 1):])}
			if to != "" {
				if request.To, err = filepath.Abs(home.Expand(to)); err != nil {
					return err
				}
			}
			runs, err := c.steeredRuns()
			if err != nil {
				return err
			}
			c.status, err = runs.Fetch(cmd.Context(), request)
			return err
		},
	}
	cmd.Flags().StringVar(&to, "to", "", "the `folder` to bring them to (default: where the run would have)")
	return cmd
}
