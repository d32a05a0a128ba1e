package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/model/params"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c sweepCommands) sweepCommand() *cobra.Command {
	options := runOptions{draft: job.NewDraft()}
	cmd := &cobra.Command{
		Use: "sweep [flags] -- COMMAND...", Short: "Run a job with many sets of values, under one budget", Args: commandAfterDash,
		Long: `Run COMMAND once for each combination of the parameters, with {NAME} replaced by the value.
Each machine is prepared once, works through its trials, and stops. --budget covers them all; --max-time is for each trial.
The same command again runs only the trials that are unfinished or new.`,
		Example: `  snipe sweep --demo
  snipe sweep --name lr --param lr=1e-4,3e-4,1e-3 --param seed=0,1,2,3 --type 4090 --machines 3 --budget 60 \
        --workdir . --output results --metric val_acc --maximize -- python train.py --lr {lr} --seed {seed}`,
		RunE: func(cmd *cobra.Command, args []string) error {
			options.draft.Command = args
			return c.sweep(cmd, &options)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	for _, setting := range options.draft.Settings() {
		if !slices.Contains(job.NotForSweeps, setting.Name) {
			bindSettings(cmd, options.draft, setting.Name)
		}
	}
	flags.StringVarP(&options.file, "file", "f", "", "a job `file`, with the flags' names as keys, and command")
	flags.BoolVar(&options.dryRun, "dry-run", false, "list the trials, check everything, and print what would be taken")
	flags.BoolVar(&options.demo, "demo", false, "run against a simulated market; needs no account or GPU")
	return cmd
}

func (c sweepCommands) sweep(cmd *cobra.Command, options *runOptions) error {
	draft, err := c.draftOf(cmd, options, "examples/sweep")
	if err != nil {
		return err
	}
	request, err := c.app().CompleteSweep(draft)
	if err != nil {
		return err
	}
	runs, err := c.steeredRuns()
	if err != nil {
		return err
	}
	if options.dryRun {
		return cmp.Or(c.listTrials(request), runs.DryRunSweep(cmd.Context(), request))
	}
	status, err := runs.Sweep(cmd.Context(), request)
	if options.demo && err == nil && status != msg.StatusInterrupted && !c.printer.JSON { // the sandbox ends with this command
		err = cmp.Or(c.playCommand(cmd.Context(), []string{"results", draft.Name}), c.playCommand(cmd.Context(), []string{"plot", draft.Name}))
	}
	c.status = status
	return err
}

// plannedTrial is a line of `snipe sweep --dry-run --json`.
type plannedTrial struct {
	Type    string        `json:"type"`
	Values  params.Values `json:"values"`
	Command []string      `json:"command"`
}

func (c sweepCommands) listTrials(request app.SweepRequest) error {
	var names []string
	for _, v := range request.Trials[0] {
		names = append(names, v.Name)
	}
	var rows [][]any
	for i, values := range request.Trials {
		command := values.Command(request.Job.Command)
		if c.printer.JSON {
			if err := c.printer.Line(plannedTrial{"planned_trial", values, command}); err != nil {
				return err
			}
			continue
		}
		row, line := []any{i + 1}, strings.Join(command, " ")
		if len(command) > 1 {
			line = shell.Quote(command...)
		}
		for _, v := range values {
			row = append(row, v.Text)
		}
		rows = append(rows, append(row, line))
	}
	if !c.printer.JSON {
		c.printer.Table(msg.TrialsHeader.With("params", strings.Join(names, "|")), rows)
	}
	return nil
}
