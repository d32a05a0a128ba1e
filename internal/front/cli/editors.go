package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/app/sshhosts"
	"github.com/gpu-snipe/snipe/internal/base/desktop"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c editorCommands) codeCommand() *cobra.Command {
	var editor string
	cmd := &cobra.Command{
		Use: "code NAME", Short: "Open the job's folder on a machine in VS Code or Cursor", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return c.app().Edit(cmd.Context(), args[0], editor) },
	}
	cmd.Flags().StringVar(&editor, "editor", "", "the editor's `program` (default: code, or else cursor)")
	return cmd
}

func (c editorCommands) openCommand() *cobra.Command {
	var request app.OpenRequest
	var noBrowser, stop bool
	cmd := &cobra.Command{
		Use: "open NAME jupyter|tensorboard|PORT", Short: "Open a machine's Jupyter, TensorBoard or port in the browser", Args: cobra.ExactArgs(2),
		Long: `Start the server if need be, forward it to a port that only this computer can reach, and open the browser.
It connects again when the connection breaks, until you press Ctrl-C.`,
		Example: `  snipe open dev jupyter
  snipe open dev tensorboard --logdir runs
  snipe open dev 7860`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, cancel := untilSignal(cmd.Context())
			defer cancel()
			if stop {
				return c.app().StopApp(ctx, args[0], args[1])
			}
			request.Machine, request.What = args[0], args[1]
			request.Ready = func(url string) {
				c.printURL(url)
				c.printer.Say(msg.Forwarding.With())
				if noBrowser {
					return
				}
				if err := desktop.Browse(ctx, url); err != nil {
					c.printer.Say(msg.NoBrowser.With("detail", err))
				}
			}
			return c.app().Open(ctx, request)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&request.Port, "port", 0, "use this `port` of this computer (default: the usual one, or any if that is taken)")
	flags.StringVar(&request.LogDir, "logdir", "", "the `path` that TensorBoard reads, relative to the job's folder")
	flags.BoolVar(&noBrowser, "no-browser", false, "only print the address")
	flags.BoolVar(&stop, "stop", false, "end the server that snipe has started")
	return cmd
}

func (c editorCommands) printURL(url string) {
	if c.printer.JSON {
		_ = c.printer.Value(map[string]string{"url": url}) // the port is forwarded all the same
		return
	}
	fmt.Fprintln(c.printer.Out, msg.Plain(url))
}

func (c editorCommands) copyCommand() *cobra.Command {
	return &cobra.Command{
		Use: "cp SOURCE... DESTINATION", Short: "Copy files or folders to or from a machine", Args: cobra.MinimumNArgs(2),
		Long: `Copy as cp -r does. A path on a machine is NAME:PATH, relative to the job's folder.
A file that is replaced is set aside, not lost.`,
		Example: `  snipe cp weights.pt dev:
  snipe cp dev:out/plots .`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, cancel := untilSignal(cmd.Context())
			defer cancel()
			return c.app().Copy(ctx, args[:len(args)-1], args[len(args)-1])
		},
	}
}

func (c editorCommands) sshConfigCommand() *cobra.Command {
	var install, uninstall bool
	cmd := &cobra.Command{
		Use: "ssh-config [--install | --uninstall]", Short: "Make named machines known to ssh, scp, rsync and editors", Args: cobra.NoArgs,
		Long: "Add one Include to your SSH configuration. Then `ssh NAME` logs in, also after a restart or a change of port.\n" +
			"Without a flag, print the entries that it brings in.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if install && uninstall {
				return msg.FlagsClash.With("a", "--install", "b", "--uninstall")
			}
			config, err := c.app().SSHConfig()
			switch {
			case err != nil:
				return err
			case install:
				return config.Install(cmd.Context())
			case uninstall:
				return config.Uninstall()
			}
			entries, err := config.Entries(cmd.Context())
			if err == nil && c.printer.JSON {
				return c.printer.Value(map[string]any{"installed": config.Installed(), "entries": entries})
			}
			fmt.Fprint(c.printer.Out, entries)
			if !config.Installed() {
				c.printer.Say(msg.NotIncluded.With())
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&install, "install", false, "back ~/.ssh/config up, and add the Include")
	cmd.Flags().BoolVar(&uninstall, "uninstall", false, "remove the Include")
	return cmd
}

func (c editorCommands) sshProxyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: sshhosts.ProxyWord + " NAME", Short: "Connect ssh to a named machine; ssh runs this itself", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c.printer.JSON = false // standard output is ssh's alone
			config, err := c.app().SSHConfig()
			if err != nil {
				return err
			}
			return config.Proxy(cmd.Context(), args[0], os.Stdin, os.Stdout)
		},
	}
	cmd.Flags().StringVar(&c.options.Home, "home", c.options.Home, "the state `folder`")
	return cmd
}
