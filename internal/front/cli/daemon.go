package cli

import (
	"cmp"
	"context"
	"net/http"
	"sync"

	"github.com/gpu-snipe/snipe/internal/front/bot"
	"github.com/gpu-snipe/snipe/internal/state/config"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/app/control"
	"github.com/gpu-snipe/snipe/internal/app/daemon"
	"github.com/gpu-snipe/snipe/internal/app/demo"
	"github.com/gpu-snipe/snipe/internal/app/monitor"
	"github.com/gpu-snipe/snipe/internal/base/osservice"
	"github.com/gpu-snipe/snipe/internal/front/web"
)

type daemonOptions struct {
	listen string
	demo   bool
}

func (c daemonCommands) daemonCommand() *cobra.Command {
	var options daemonOptions
	cmd := &cobra.Command{
		Use: "daemon", Short: "Run the schedules, look after detached runs, take chat commands and serve the page", Args: cobra.NoArgs,
		Long: `Run the schedules, take up every open run that no other snipe drives, and warn of tokens, balances
and disks that are about to run out. A changed configuration is read again; a wrong one is reported and ignored.
Ctrl-C or SIGTERM pauses its hunts and leaves its jobs running, for the next daemon or for snipe resume.
It serves a page of runs, machines and spending, and /metrics, to this computer only.
It takes commands from each chat channel that has an allow list.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return osservice.Host(cmd.Context(), func(ctx context.Context) error { return c.serve(ctx, options) })
		},
	}
	cmd.Flags().StringVar(&options.listen, "listen", "", "the page's `port` or loopback address, or off (default: SNIPE_LISTEN, or "+web.DefaultAddress+")")
	cmd.Flags().BoolVar(&options.demo, "demo", false, "fill the page from a simulated market; needs no account or GPU")
	cmd.AddCommand(c.pageURLCommand())
	return cmd
}

func (c daemonCommands) serve(ctx context.Context, options daemonOptions) (err error) {
	ctx, stop := app.UntilCommand(ctx, catchSignals(nil))
	defer stop()
	c.printer.ManyRuns, c.options.AskForLogin = true, nil
	address := cmp.Or(options.listen, c.options.Getenv("SNIPE_LISTEN"))
	var staged []app.Work
	if options.demo {
		staged, err = c.stageDaemonDemo(ctx)
		if err != nil {
			return err
		}
	}
	home, err := c.app().StateDir()
	if err != nil {
		return err
	}
	d, err := daemon.Open(ctx, c.app())
	if err != nil {
		return err
	}
	defer d.Close()

	watcher := d.Monitor()
	page := web.Options{Runs: d.Runs(), StateDir: home, Lang: c.printer.Lang, Schedules: d.Schedules, Labs: watcher.Labs}
	page.Remote = func() control.Remote { return d.Remote(config.Page) }
	if options.demo {
		page.Simulated, page.Labs = true, func() []monitor.Lab { return demo.Labs(d.Runs().Now()) }
	}
	closePage, err := c.servePage(ctx, address, page)
	if err != nil {
		return err
	}
	defer closePage()

	for _, work := range staged {
		d.Start(work)
	}
	var background sync.WaitGroup
	defer background.Wait()
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	background.Go(func() { watcher.Run(watching) })
	background.Go(func() {
		bot.Serve(watching, bot.Options{Config: d.Config, Remote: d.Remote, Lang: c.printer.Lang, Say: c.printer.Say, Transport: http.DefaultTransport})
	})
	return d.Run(ctx)
}
