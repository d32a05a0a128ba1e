package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app"
)

func (c runCommands) sshCommand() *cobra.Command {
	var forwards []string
	cmd := &cobra.Command{
		Use: "ssh [NAME|RUN] [-- COMMAND...]", Short: "Log in to a machine, in the job's folder",
		Args: func(cmd *cobra.Command, args []string) error {
			names, _ := splitAtDash(cmd, args)
			return cobra.MaximumNArgs(1)(cmd, names)
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			names, command := splitAtDash(cmd, args)
			c.printer.JSON = false // standard output is the command's alone
			request := app.ShellRequest{Run: optional(names), Command: command, Forwards: forwards, Streams: app.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}}
			c.status, err = c.app().Shell(cmd.Context(), request)
			return err
		},
	}
	cmd.Flags().StringArrayVarP(&forwards, "forward", "L", nil, "meanwhile forward a port of this computer, as ssh does: `PORT[:HOST:PORT]`; repeatable")
	return cmd
}
