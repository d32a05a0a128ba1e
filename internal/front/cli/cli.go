// Package cli is the command line: it parses, calls package app, prints, and turns errors into exit statuses.
package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/agent/helper"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Main runs the program and returns its exit status.
func Main(args []string) int {
	// A closed pipe or terminal must not kill a process that has a bill to stop.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	switch {
	case remote.IsAskpass(args):
		return remote.Askpass(args[0], os.Stdout)
	case len(args) > 0 && args[0] == protocol.Word:
		return helper.Process(args[1:])
	}

	s := terminalSession()
	defer s.close()
	return s.execute(args)
}

func (s *session) execute(args []string) int {
	var json bool
	s.printer.Lang, json = readEarly(args, s.printer.Lang)
	root := s.rootCommand()
	if optional(args) == "--version" { // what people try first
		args = append([]string{"version"}, args[1:]...)
	}
	root.SetArgs(args)
	root.SetOut(s.printer.Out)
	root.SetErr(s.printer.Err)
	cmd, err := root.ExecuteContextC(context.Background())
	if err == nil {
		return s.status
	}
	if !s.parsed {
		s.printer.JSON = s.printer.JSON || json
		if _, explained := errors.AsType[*msg.Message](err); !explained {
			err = explainArguments(cmd, err)
		}
	}
	if errors.Is(err, context.Canceled) {
		return msg.StatusInterrupted
	}
	failure := msg.From(err)
	s.printer.Fail(failure)
	return failure.Status()
}

// Each family of commands has a type of its own, and shares only the session with the others.
type (
	// runCommands start, steer and show runs.
	runCommands struct{ *session }
	// sweepCommands run sweeps, and show what jobs have reported.
	sweepCommands struct{ *session }
	// machineCommands start, stop and list named machines.
	machineCommands struct{ *session }
	// editorCommands connect the user's own tools to a machine.
	editorCommands struct{ *session }
	// setupCommands set snipe up and check it.
	setupCommands struct{ *session }
	// scheduleCommands add, list and remove schedules.
	scheduleCommands struct{ *session }
	// daemonCommands run the daemon and its page.
	daemonCommands struct{ *session }
	// serviceCommands hand the daemon to the system's service manager.
	serviceCommands struct{ *session }
	// marketCommands ask the markets and the price history.
	marketCommands struct{ *session }
	// serverCommands ask shared servers.
	serverCommands struct{ *session }
	// checkpointCommands work on a store of checkpoints.
	checkpointCommands struct{ *session }
)

func (s *session) rootCommand() *cobra.Command {
	runs, setup, markets, servers := runCommands{s}, setupCommands{s}, marketCommands{s}, serverCommands{s}
	machines, editors, root := machineCommands{s}, editorCommands{s}, runs.runCommand()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentFlags().StringVar(&s.options.ConfigPath, "config", "", "the configuration `file`, which SNIPE_CONFIG can also name")
	root.Flag("config").DefValue = app.DefaultConfigPath()
	root.PersistentFlags().Var(langFlag{}, "lang", "the language of help, progress and errors: `en|zh` (default: SNIPE_LANG, or the locale)")
	root.PersistentFlags().BoolVar(&s.printer.JSON, "json", false, "print JSON: one event a line for a run")
	root.PersistentFlags().StringVar(&s.options.TracePath, "trace", "", "add the exchanges with markets to this `file`, secrets removed, for a bug report")
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Name() == cobra.ShellCompRequestCmd {
			unquoteFlags(root)
			root.SetErr(io.Discard) // PowerShell would show the note that cobra ends with
		}
		err := cmd.ValidateRequiredFlags()
		s.parsed = err == nil
		return err
	}

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Set up:", []*cobra.Command{setup.initCommand(), setup.loginCommand(), setup.logoutCommand(), setup.doctorCommand(), setup.configCommand()}},
		{"Machines:", []*cobra.Command{machines.upCommand(), machines.downCommand(), machines.machinesCommand(), machines.cleanCommand()}},
		{"Editors and ports:", []*cobra.Command{editors.codeCommand(), editors.openCommand(), editors.copyCommand(), editors.sshConfigCommand(), editors.sshProxyCommand()}},
		{"Runs:", []*cobra.Command{runs.runAliasCommand(), runs.statusCommand(), runs.logsCommand(), runs.sshCommand(), runs.waitCommand(),
			runs.stopCommand(), runs.extendCommand(), runs.retryCommand(), runs.resumeCommand(), runs.fetchCommand()}},
		{"Sweeps and metrics:", []*cobra.Command{sweepCommands{s}.sweepCommand(), sweepCommands{s}.resultsCommand(), sweepCommands{s}.plotCommand()}},
		{"Unattended:", []*cobra.Command{scheduleCommands{s}.scheduleCommand(), daemonCommands{s}.daemonCommand(), serviceCommands{s}.serviceCommand(), daemonCommands{s}.mcpCommand()}},
		{"Markets:", []*cobra.Command{markets.offersCommand(), markets.instancesCommand(), markets.watchCommand(), markets.historyCommand(), markets.bidCommand(), runs.costCommand(), markets.backtestCommand()}},
		{"Shared servers:", []*cobra.Command{servers.gpusCommand(), servers.usageCommand()}},
		{"Tools:", []*cobra.Command{checkpointCommands{s}.checkpointCommand(), setup.notifyCommand(), setup.providerCommand(), s.sandboxCommand(), s.completionCommand(), s.versionCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.SetFlagErrorFunc(explainFlag)
	completer{s}.addCompletions(root)
	s.addHelp(root)
	return root
}

// parent returns a command that only holds others, and refuses a word that is none of them.
func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(children...)
	return cmd
}
