package cli

import (
	"context"
	"sync"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/config"
	"github.com/gpu-snipe/snipe/internal/daemon"
	"github.com/gpu-snipe/snipe/internal/run"
	"github.com/gpu-snipe/snipe/internal/service"
	"github.com/gpu-snipe/snipe/internal/upkeep"
)

func (a *app) daemonCommand() *cobra.Command {
	return &cobra.Command{
		Use: "daemon", Short: "Run the schedules, take up orphaned runs and keep watch", Args: cobra.NoArgs,
		Long: `Run the schedules, take up every open run that no other snipe drives, and warn of tokens, balances
and disks that are about to run out. A changed configuration is read again; a wrong one is reported and ignored.
Ctrl-C or SIGTERM pauses its hunts and leaves its jobs running, for the next daemon or for snipe resume.`,
		RunE: func(cmd *cobra.Command, _ []string) error { return service.Host(cmd.Context(), a.serve) },
	}
}

func (a *app) serve(ctx context.Context) error {
	ctx, stop := run.UntilSignal(ctx, catchSignals())
	defer stop()
	a.printer.ManyRuns = true
	env, err := a.env()
	if err != nil {
		return err
	}
	// Each run keeps to the file that it began with, whatever --config says.
	env.Config = func(path string) (*config.Config, error) {
		if path == "" {
			return a.loadConfig("")
		}
		return a.loadConfigAt(path, path == usualConfigPath())
	}
	d, err := daemon.New(ctx, *env)
	if err != nil {
		return err
	}
	defer d.Close()

	keeper := upkeep.New(upkeep.Options{Env: d.Env(), Config: d.Config, Tell: d.Tell, Start: d.Start})
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { keeper.Run(ctx) })
	d.Run(ctx)
	return nil
}
