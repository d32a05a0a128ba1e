package cli

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/account"
	"github.com/gpu-snipe/snipe/internal/config"
	"github.com/gpu-snipe/snipe/internal/home"
	"github.com/gpu-snipe/snipe/internal/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/run"
	"github.com/gpu-snipe/snipe/internal/suggest"
)

type runOptions struct {
	job          job.Job
	file         string
	dryRun, demo bool
}

func (a *app) runCommand() *cobra.Command {
	var options runOptions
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
			options.job.Command = args
			return a.run(cmd, &options)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	options.job.Bind(flags)
	flags.StringVarP(&options.file, "file", "f", "", "a job `file`, with the flags' names as keys, and command")
	flags.BoolVar(&options.dryRun, "dry-run", false, "check everything, look once, and print what would be taken")
	flags.BoolVar(&options.demo, "demo", false, "run against a simulated market; needs no account or GPU")
	return cmd
}

func onlyAfterDash(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || cmd.ArgsLenAtDash() == 0 {
		return nil
	}
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	return msg.UnknownCommand.With("word", args[0], "near", suggest.Near(args[0], names)[0])
}

func (a *app) run(cmd *cobra.Command, options *runOptions) error {
	j := &options.job
	if options.file != "" {
		if err := j.ApplyFile(cmd.Flags(), options.file); err != nil {
			return err
		}
	}
	if options.demo {
		if err := a.stageDemo(cmd, j); err != nil {
			return err
		}
	}
	if _, err := a.settleJob(cmd, j); err != nil {
		return err
	}
	env, err := a.drivingEnv()
	if err != nil {
		return err
	}
	if options.demo {
		a.adaptToDemo(env)
	}
	if !j.Detach && j.HasWork() {
		a.runInForeground(env)
	}
	start := run.Start
	if options.dryRun {
		start = run.DryRun
	}
	a.status, err = start(cmd.Context(), env, *j)
	return err
}

// settleJob fills in the configured defaults, and checks the job.
func (a *app) settleJob(cmd *cobra.Command, j *job.Job) (*config.Config, error) {
	cfg, err := a.loadConfig("")
	if err != nil {
		return nil, err
	}
	if err := j.Apply(cmd.Flags(), cfg.Defaults(), cfg.Path); err != nil {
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

func (a *app) resumeCommand() *cobra.Command {
	var detach bool
	cmd := &cobra.Command{
		Use: "resume [RUN]", Short: "Take up an open run where it stands", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			env, err := a.drivingEnv()
			if err == nil {
				a.status, err = run.Resume(cmd.Context(), env, optional(args), detach)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&detach, "detach", false, "return once the job has started")
	return cmd
}

func (a *app) stopCommand() *cobra.Command {
	var release, force bool
	cmd := &cobra.Command{
		Use: "stop [RUN]", Short: "End a run: last checkpoint, results, machine off", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			env, err := a.drivingEnv()
			if err != nil {
				return err
			}
			state, err := env.Ledger.Find(optional(args))
			if err == nil && force {
				err = env.Ledger.AllowErasing(state.ID)
			}
			if err == nil && (!release || state.Closed.IsZero()) {
				err = run.Stop(cmd.Context(), env, state.ID)
			}
			if err != nil || !release {
				return err
			}
			return run.Release(cmd.Context(), env, state.ID, force)
		},
	}
	cmd.Flags().BoolVar(&release, "release", false, "also delete the instances that the run made, with their disks")
	cmd.Flags().BoolVar(&force, "force", false, "delete an instance even if it holds results that were never fetched")
	return cmd
}

func (a *app) fetchCommand() *cobra.Command {
	var to string
	cmd := &cobra.Command{
		Use: "fetch [RUN [PATH]]", Short: "Bring home results that nobody collected", Args: cobra.MaximumNArgs(2),
		Long: `Bring home a run's --output, or else its --checkpoint, or PATH in the job's folder.
They come from the store if they are there. Otherwise a stopped instance is started, without a GPU
where the market allows that, and stopped again.`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request := run.FetchRequest{Run: optional(args), Path: optional(args[min(len(args), 1):])}
			if to != "" {
				if request.To, err = filepath.Abs(home.Expand(to)); err != nil {
					return err
				}
			}
			env, err := a.drivingEnv()
			if err == nil {
				a.status, err = run.Fetch(cmd.Context(), env, request)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&to, "to", "", "the `folder` to bring them to (default: where the run would have)")
	return cmd
}
