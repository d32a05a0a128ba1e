package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

type runOptions struct {
	draft        *job.Draft
	file         string
	dryRun, demo bool
}

func (a *app) runCommand() *cobra.Command {
	options := runOptions{draft: job.NewDraft()}
	cmd := &cobra.Command{
		Use:   "snipe [flags] [-- COMMAND...]",
		Short: "Get a GPU and see a job through",
		Long: `snipe waits for a GPU, takes it within your price, tells your chat group, checks the cards,
runs COMMAND there, saves its checkpoints and stops the bill.
Without a COMMAND it prints the ssh line and holds the machine for you.`,
		Example: `  snipe --demo --type "RTX 4090" --max-retries 30
  snipe --type "RTX 4090" --max-retries 30
  snipe --instance my-box -- python train.py
  snipe --type 4090 --gpus 2 --max-price 2.2 --workdir . --checkpoint out --store bucket --every 5m -- python train.py
  snipe --on local --gpus 3- -- 'tools/dist_train.sh $NUM_GPUS'
  snipe --on lab,hpc,autodl --type 4090,3090 -- python train.py`,
		Args: onlyAfterDash,
		RunE: func(cmd *cobra.Command, args []string) error {
			options.draft.Command = args
			return a.run(cmd, &options)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	bindJob(cmd, options.draft)
	flags.StringVarP(&options.file, "file", "f", "", "a job `file`, with the flags' names as keys, and command")
	flags.BoolVar(&options.dryRun, "dry-run", false, "check everything, look once, and print what would be taken")
	flags.BoolVar(&options.demo, "demo", false, "run against a simulated market; needs no account or GPU")
	return cmd
}

func onlyAfterDash(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || cmd.ArgsLenAtDash() == 0 {
		return nil
	}
	return msg.UnknownCommand.With("word", args[0], "near", suggest.Near(args[0], subcommandNames(cmd))[0])
}

func (a *app) run(cmd *cobra.Command, options *runOptions) error {
	j := options.draft
	if options.file != "" {
		if err := j.ApplyFile(options.file); err != nil {
			return err
		}
	}
	if options.demo {
		if err := a.stageDemo(cmd, j); err != nil {
			return err
		}
	}
	if _, err := a.settleJob(j); err != nil {
		return err
	}
	env, err := a.env()
	if err != nil {
		return err
	}
	if options.demo {
		a.adaptToDemo(env)
	}
	if !j.Detach && j.HasWork() {
		a.runInForeground(env)
	}
	env.Commands = a.catchSignals()
	start := pool.Start
	if options.dryRun {
		start = pool.DryRun
	}
	a.status, err = start(cmd.Context(), env, j.Job)
	return err
}

// settleJob fills in the configured defaults, and checks the job.
func (a *app) settleJob(j *job.Draft) (*config.Config, error) {
	cfg, err := a.loadConfig("")
	if err != nil {
		return nil, err
	}
	if err := j.Apply(cfg.Defaults(), cfg.Path); err != nil {
		return nil, err
	}
	if _, err := account.Choose(cfg, a.drivers, j.On); err != nil {
		return nil, err
	}
	cwd, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	return cfg, j.Settle(cwd, os.LookupEnv)
}
