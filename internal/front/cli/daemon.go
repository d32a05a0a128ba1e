package cli

import (
	"cmp"
	"context"
	"sync"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app/daemon"
	"github.com/gpu-snipe/snipe/internal/app/demo"
	"github.com/gpu-snipe/snipe/internal/app/monitor"
	"github.com/gpu-snipe/snipe/internal/base/osservice"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/front/web"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

type daemonOptions struct {
	listen string
	demo   bool
}

func (a *app) daemonCommand() *cobra.Command {
	var options daemonOptions
	cmd := &cobra.Command{
		Use: "daemon", Short: "Run the schedules, take up orphaned runs, keep watch and serve the page", Args: cobra.NoArgs,
		Long: `Run the schedules, take up every open run that no other snipe drives, and warn of tokens, balances
and disks that are about to run out. A changed configuration is read again; a wrong one is reported and ignored.
Ctrl-C or SIGTERM pauses its hunts and leaves its jobs running, for the next daemon or for snipe resume.
It serves a page of runs, stock, lab cards and spending, and /metrics, to this computer only.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return osservice.Host(cmd.Context(), func(ctx context.Context) error { return a.serve(ctx, options) })
		},
	}
	cmd.Flags().StringVar(&options.listen, "listen", "", "the page's `port` or loopback address, or off (default: SNIPE_LISTEN, or "+web.DefaultAddress+")")
	cmd.Flags().BoolVar(&options.demo, "demo", false, "fill the page from a simulated market; needs no account or GPU")
	cmd.AddCommand(a.pageURLCommand())
	return cmd
}

func (a *app) serve(ctx context.Context, options daemonOptions) (err error) {
	ctx, stop := engine.UntilCommand(ctx, a.catchSignals())
	defer stop()
	a.printer.ManyRuns = true
	address := cmp.Or(options.listen, a.getenv("SNIPE_LISTEN"))
	var env *engine.Env
	var jobs []job.Job
	if options.demo {
		env, jobs, err = a.demoWorld(ctx)
	} else {
		env, err = a.env()
	}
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

	keeper := monitor.New(monitor.Options{Env: d.Env(), Config: d.Config, Tell: d.Tell})
	page := web.Options{Ledger: env.Ledger, Now: env.Now, Lang: env.Lang, Schedules: d.Schedules, Labs: keeper.Labs, Stop: d.Stop}
	if options.demo {
		page.Simulated, page.Labs = true, func() []monitor.Lab { return demo.Labs(env.Now()) }
	}
	closePage, err := a.servePage(ctx, address, page)
	if err != nil {
		return err
	}
	defer closePage()

	for _, j := range jobs {
		d.Start(j)
	}
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { keeper.Run(ctx) })
	d.Run(ctx)
	return nil
}
