package cli

import (
	"cmp"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/home"
	"github.com/gpu-snipe/snipe/internal/front/assistant"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c daemonCommands) mcpCommand() *cobra.Command {
	var allowance bidding.Money
	var project string
	var perform bool
	cmd := &cobra.Command{
		Use: "mcp", Short: "Serve a coding assistant over MCP, on standard input and output", Args: cobra.NoArgs,
		Long: `Serve a coding assistant over MCP, on standard input and output. By default it can only read.
With --allow-spend it can also start and steer runs and sweeps, for at most that much in all in this project.`,
		Example: "  snipe mcp --allow-spend 50",
		RunE: func(cmd *cobra.Command, _ []string) error {
			server, err := c.mcpServer(allowance, project)
			if err != nil {
				return err
			}
			if perform {
				server.Perform(cmd.Context(), catchSignals(nil), os.Stdin, os.Stdout)
				return nil
			}
			return server.Serve(cmd.Context(), &mcp.StdioTransport{})
		},
	}
	cmd.Flags().Func("allow-spend", "let the assistant spend this `amount` in all in this project; a run that has not ended counts at its whole budget", parsing(&allowance, bidding.ParseMoney))
	cmd.Flags().StringVar(&project, "project", "", "the `folder` that the assistant may send from and write to (default: the current one)")
	cmd.Flags().BoolVar(&perform, "perform", false, "carry out one order of the server's")
	_ = cmd.Flags().MarkHidden("perform") // cannot fail: the flag exists
	return cmd
}

// mcpServer moves this process into the project. The paths that it was given keep their meaning, also for the processes that it starts.
func (c daemonCommands) mcpServer(allowance bidding.Money, project string) (server assistant.Server, err error) {
	self, selfErr := os.Executable()
	stateDir, stateErr := c.app().StateDir()
	cfg, err := c.app().Config()
	if err = cmp.Or(err, selfErr, stateErr, os.Setenv("SNIPE_HOME", stateDir)); err != nil {
		return server, err
	}
	server = assistant.Server{App: c.options, Self: []string{self, "mcp", "--perform"}, Version: buildVersion()}
	if _, err := os.Stat(cfg.Path); err == nil {
		server.App.ConfigPath, server.Self = cfg.Path, append(server.Self, "--config", cfg.Path)
	}
	if !allowance.IsZero() {
		server.Allowance, server.Self = &allowance, append(server.Self, "--allow-spend", allowance.String(), "--lang", string(c.printer.Lang))
	}
	if project != "" {
		if err := os.Chdir(home.Expand(project)); err != nil {
			return server, msg.BadFile.With("file", project, "detail", err)
		}
	}
	return server, nil
}
