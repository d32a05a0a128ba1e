package cli

import (
	"errors"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/msg"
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
			where, err := pool.Locate(cmd.Context(), env, optional(names))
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

// loginLine starts the user's login shell in dir, to run the command if there is one.
func loginLine(dir string, command []string) string {
	cd := "cd " + shell.Quote(dir) + " 2>/dev/null; "
	if len(command) == 0 {
		return cd + `exec "${SHELL:-sh}" -l`
	}
	line := command[0]
	if len(command) > 1 {
		line = shell.Quote(command...)
	}
	// tcsh takes -l only as its sole argument.
	return cd + `case $SHELL in *csh) login= ;; *) login=-l ;; esac; exec "${SHELL:-sh}" $login -c ` + shell.Quote(line)
}
