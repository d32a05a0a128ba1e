package cli

import (
	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/engine/pool"
)

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use: "logs [RUN]", Short: "Print a job's output", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			env, err := a.env()
			if err != nil {
				return err
			}
			return pool.Logs(cmd.Context(), env, optional(args), follow)
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the job ends; Ctrl-C leaves the job alone")
	return cmd
}
