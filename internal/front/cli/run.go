package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

type runOptions struct {
	draft        *job.Draft
	file         string
	dryRun, demo bool
}

func (c runCommands) runCommand() *cobra.Command {
	options := runOptions{draft: job.NewDraft()}
	cmd := &cobra.Command{
		Use:   "snipe [flags] [-- COMMAND...]",
		Short: "Get a GPU and see a job through",
		Long: `snipe waits for a GPU, rents it within your price, runs COMMAND there, and switches the machine off.
Without a COMMAND, it prints the ssh line and keeps the machine on while you use it.`,
		Example: `  snipe --demo --type "RTX 4090" --max-retries 30
  snipe --type 4090 --workdir . --output results -- python train.py
  snipe --instance my-box --eager -- python train.py
  snipe --type 4090 --gpus 2 --max-price 2.2 --workdir . --checkpoint out --store bucket --every 5m -- python train.py
  snipe --on local --gpus 3- -- 'tools/dist_train.sh $NUM_GPUS'
  snipe --on lab,hpc,autodl --type 4090,3090 -- python train.py`,
		Args: onlyAfterDash,
		RunE: func(cmd *cobra.Command, args []string) error {
			options.draft.Command = args
			return c.run(cmd, &options)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	bindJob(cmd, options.draft)
	flags.StringVarP(&options.file, "file", "f", "", "a job `file`, with the flags' names as keys, and command")
	flags.BoolVar(&options.dryRun, "dry-run", false, "check everything, poll once, and print what would be taken")
	flags.BoolVar(&options.demo, "demo", false, "run against a simulated market; needs no account or GPU")
	return cmd
}

// runAliasCommand is the plain command under a name.
func (c runCommands) runAliasCommand() *cobra.Command {
	cmd := c.runCommand()
	cmd.Use, cmd.Short = "run [flags] [-- COMMAND...]", "Get a GPU and see a job through; the same as plain snipe"
	cmd.Example = strings.ReplaceAll(cmd.Example, "  snipe ", "  snipe run ") + "\n  snipe run --machine dev -- python train.py"
	cmd.Args = commandAfterDash
	return cmd
}

func commandAfterDash(cmd *cobra.Command, args []string) error {
	if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
		return msg.CommandNeedsDash.With("word", args[0])
	}
	return nil
}

func onlyAfterDash(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || cmd.ArgsLenAtDash() == 0 {
		return nil
	}
	return unknownCommand(cmd, args[0])
}

// draftOf returns what the flags say, filled in from the job file and, with --demo, from one of the examples.
func (s *session) draftOf(cmd *cobra.Command, options *runOptions, example string) (*job.Draft, error) {
	if options.file != "" {
		if err := options.draft.ApplyFile(options.file); err != nil {
			return nil, err
		}
	}
	if options.demo {
		return options.draft, s.stageDemo(cmd, options.draft, example)
	}
	return options.draft, nil
}

func (c runCommands) run(cmd *cobra.Command, options *runOptions) error {
	draft, err := c.draftOf(cmd, options, "examples/count")
	if err != nil {
		return err
	}
	completed, err := c.app().Complete(draft)
	if err != nil {
		return err
	}
	var passSignal func(os.Signal) bool
	if !completed.Detach && completed.HasWork() {
		passSignal = c.app().RunInForeground(c.jobStreams())
	}
	runs, err := c.app().Runs()
	if err != nil {
		return err
	}
	runs = runs.SteeredBy(catchSignals(passSignal))
	if options.dryRun {
		c.status, err = runs.DryRun(cmd.Context(), completed)
	} else {
		c.status, err = runs.Submit(cmd.Context(), app.SubmitRequest{Job: completed})
	}
	return err
}

// jobStreams are those of a job in the foreground. With --json, its output comes as events instead.
func (c runCommands) jobStreams() app.Streams {
	if c.printer.JSON {
		return app.Streams{In: os.Stdin}
	}
	return app.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
}
