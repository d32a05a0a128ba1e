package cli

import (
	"math"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app"
)

func (c runCommands) logsCommand() *cobra.Command {
	var request app.LogsRequest
	var tail uint
	cmd := &cobra.Command{
		Use: "logs [RUN]", Short: "Print a job's output", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			runs, err := c.app().RunsBestEffort()
			if err != nil {
				return err
			}
			if request.Run = optional(args); cmd.Flags().Changed("tail") {
				request.Tail = new(int(min(tail, math.MaxInt32)))
			}
			c.status, err = runs.Logs(cmd.Context(), request)
			return err
		},
	}
	cmd.Flags().BoolVarP(&request.Follow, "follow", "f", false, "go on until the job ends, and exit with its status; Ctrl-C leaves the job alone")
	cmd.Flags().UintVarP(&tail, "tail", "n", 0, "begin with the last `N` lines (default: all)")
	return cmd
}
