package cli

import (
	"errors"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/remote"
	"github.com/gpu-snipe/snipe/internal/run"
	"github.com/gpu-snipe/snipe/internal/shell"
)

func (a *app) sshCommand() *cobra.Command {
	return &cobra.Command{
		Use: "ssh [RUN] [-- COMMAND...]", Short: "Log in to a run's machine, in the job's folder",
		Args: func(cmd *cobra.Command, args []string) error {
			names, _ := splitAtDash(cmd, args)
			return cobra.MaximumNArgs(1)(cmd, names)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			names, command := splitAtDash(cmd, args)
			a.printer.JSON = false // standard output is the command's alone
			env, err := a.env()
			if err != nil {
				return err
			}
			where, err := run.Locate(cmd.Context(), env, optional(names))
			if err != nil {
				return err
			}
			var conn *remote.Conn
			if where.Site != nil {
				conn, err = a.dialSite(cmd.Context(), *where.Site)
			} else {
				conn, err = remote.Dial(cmd.Context(), new(net.Dialer).DialContext, where.Target)
			}
			if errors.Is(err, remote.ErrHostKey) {
				return msg.HostKeyChanged.With("instance", where.Instance)
			} else if err != nil {
				return msg.SSHFailed.With("instance", where.Instance, "detail", err)
			}
			defer conn.Close()
			if a.status, err = conn.Interact(cmd.Context(), loginLine(where.Dir, command), os.Stdin, os.Stdout, os.Stderr); err != nil {
				return msg.SSHFailed.With("instance", where.Instance, "detail", err)
			}
			return nil
		},
	}
}

func loginLine(dir string, command []string) string {
	line := []string{"cd", shell.Quote(dir), `2>/dev/null; exec "${SHELL:-sh}" -l`}
	if len(command) == 1 {
		line = append(line, "-c", shell.Quote(command[0]))
	} else if len(command) > 1 {
		line = append(line, "-c", shell.Quote(shell.Quote(command...)))
	}
	return strings.Join(line, " ")
}
