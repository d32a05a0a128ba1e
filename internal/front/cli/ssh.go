package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app"
)

func (c runCommands) sshCommand() *cobra.Command {
	return &cobra.Command{
		Use: "ssh [RUN] [-- COMMAND...]", Short: "Log in to a run's machine, in the job's folder",
		Args: func(cmd *cobra.Command, args []string) error {
			names, _ := splitAtDash(cmd, args)
			return cobra.MaximumNArgs(1)(cmd, names)
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			names, command := splitAtDash(cmd, args)
			c.printer.JSON = false // standard output is the command's alone
			request := app.ShellRequest{Run: optional(names), Command: command, Streams: app.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}}
			c.status, err = c.app().Shell(cmd.Context(), request)
			return err
		},
	}
}
