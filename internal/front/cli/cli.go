// Package cli is the command line: it parses, builds the real world for the life cycle, and turns errors into exit statuses.
package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Main runs the program and returns its exit status.
func Main(args []string) int {
	// A closed pipe or terminal must not kill a process that has a bill to stop.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if len(args) > 0 && args[0] == agent.Word {
		return agentMain(args[1:])
	}

	a := newApp()
	defer a.close()
	return a.execute(args)
}

func (a *app) execute(args []string) int {
	var json bool
	a.printer.Lang, json = readEarly(args, a.printer.Lang)
	root := a.rootCommand()
	if optional(args) == "--version" { // what people try first
		args = append([]string{"version"}, args[1:]...)
	}
	root.SetArgs(args)
	root.SetOut(a.printer.Out)
	root.SetErr(a.printer.Err)
	cmd, err := root.ExecuteContextC(context.Background())
	if err == nil {
		return a.status
	}
	if !a.parsed {
		a.printer.JSON = a.printer.JSON || json
		if _, explained := errors.AsType[*msg.Message](err); !explained {
			err = explainArguments(cmd, err)
		}
	}
	if errors.Is(err, context.Canceled) {
		return msg.StatusInterrupted
	}
	failure := msg.From(err)
	a.printer.Fail(failure)
	return failure.Status()
}

func (a *app) rootCommand() *cobra.Command {
	root := a.runCommand()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentFlags().StringVar(&a.configPath, "config", "", "the configuration `file`, which SNIPE_CONFIG can also name")
	root.Flag("config").DefValue = defaultConfigPath()
	root.PersistentFlags().Var(langFlag{}, "lang", "the language of help, progress and errors: `en|zh` (default: SNIPE_LANG, or the locale)")
	root.PersistentFlags().BoolVar(&a.printer.JSON, "json", false, "print JSON: one event a line for a run")
	root.PersistentFlags().StringVar(&a.tracePath, "trace", "", "add the exchanges with markets to this `file`, secrets removed, for a bug report")
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Name() == cobra.ShellCompRequestCmd {
			unquoteFlags(root)
			root.SetErr(io.Discard) // PowerShell would show the note that cobra ends with
		}
		err := cmd.ValidateRequiredFlags()
		a.parsed = err == nil
		return err
	}

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Set up:", []*cobra.Command{a.initCommand(), a.loginCommand(), a.logoutCommand(), a.doctorCommand(), a.configCommand()}},
		{"Runs:", []*cobra.Command{a.statusCommand(), a.logsCommand(), a.sshCommand(), a.stopCommand(), a.resumeCommand(), a.fetchCommand()}},
		{"Unattended:", []*cobra.Command{a.scheduleCommand(), a.daemonCommand(), a.serviceCommand()}},
		{"Markets:", []*cobra.Command{a.offersCommand(), a.instancesCommand(), a.watchCommand(), a.historyCommand(), a.bidCommand(), a.costCommand(), a.backtestCommand()}},
		{"Shared servers:", []*cobra.Command{a.gpusCommand(), a.usageCommand()}},
		{"Tools:", []*cobra.Command{a.checkpointCommand(), a.notifyCommand(), a.providerCommand(), a.sandboxCommand(), a.completionCommand(), a.versionCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.SetFlagErrorFunc(explainFlag)
	a.addCompletions(root)
	a.addHelp(root)
	return root
}

// parent returns a command that only holds others, and refuses a word that is none of them.
func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(children...)
	return cmd
}
