package cli

import "github.com/spf13/cobra"

func (c runCommands) logsCommand() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use: "logs [RUN]", Short: "Print a job's output", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			runs, err := c.app().RunsBestEffort()
			if err != nil {
				return err
			}
			return runs.Logs(cmd.Context(), optional(args), follow)
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the job ends; Ctrl-C leaves the job alone")
	return cmd
}
