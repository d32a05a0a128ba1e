package cli

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/run"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/shell"
)

// startSandbox starts a sandbox in a temporary folder. Both go when the command ends.
func (a *app) startSandbox(ctx context.Context, options sandbox.Options, freeAfter int) (box *sandbox.Sandbox, dir string, err error) {
	if runtime.GOOS == "windows" {
		return nil, "", msg.NeedsUnix.With()
	}
	if dir, err = os.MkdirTemp("", "snipe-sandbox-"); err != nil {
		return nil, "", err
	}
	a.closers = append(a.closers, func() { _ = os.RemoveAll(dir) })
	options.Dir, options.Market, options.Vast, options.SSHDelay = dir, sandbox.Shelves(freeAfter), sandbox.VastShelves(freeAfter), time.Second
	if options.Twin != nil {
		options.Market = options.Twin.Shelves(freeAfter)
	}
	if box, err = sandbox.Start(ctx, options); err != nil {
		return nil, "", msg.SandboxFailed.With("detail", err)
	}
	a.closers = append(a.closers, func() { _ = box.Close() })
	return box, dir, nil
}

func (a *app) sayReceived(text string) { a.printer.Say(msg.WebhookReceived.With("text", text)) }

// enterSandbox swaps the user's configuration, state and variables for the sandbox's, and says so.
func (a *app) enterSandbox(box *sandbox.Sandbox, dir string) {
	a.configPath, a.home, a.getenv = box.Config, filepath.Join(dir, "state"), func(string) string { return "" }
	a.printer.Say(msg.DemoBanner.With("rate", sandbox.Rate))
}

// stageDemo points the command at a sandbox of its own, and gives it a sample job if it has none.
// The user's configuration, token and ledger are not touched.
func (a *app) stageDemo(cmd *cobra.Command, j *job.Job) error {
	const emptyLooks = 3
	if j.Detach {
		return msg.FlagsClash.With("a", "--demo", "b", "--detach")
	}
	freeAfter := 1 + emptyLooks // preflight lists the account once
	if dryRun, _ := cmd.Flags().GetBool("dry-run"); dryRun {
		freeAfter = 0
	}
	box, dir, err := a.startSandbox(cmd.Context(), sandbox.Options{Received: a.sayReceived}, freeAfter)
	if err != nil {
		return err
	}
	a.enterSandbox(box, dir)

	if j.Spot {
		a.configPath, a.demoRival = box.VastConfig, rival(box.Vast)
		if !cmd.Flags().Changed("store") {
			_ = cmd.Flags().Set("store", "cloud") // any text will do
		}
	}
	if j.On, j.Hold = nil, 0; len(j.Types)+len(j.Instances) == 0 {
		j.Types = []string{"RTX 4090"}
	}
	if len(j.Command) > 0 {
		return nil
	}
	sample, err := fs.Sub(snipe.Source(), "examples/count")
	if err == nil {
		err = os.CopyFS(filepath.Join(dir, "job"), sample)
	}
	if err != nil {
		return err
	}
	return j.ApplyFile(cmd.Flags(), filepath.Join(dir, "job", "demo.yaml"))
}

// rival outbids the demo's machine, once.
func rival(market *sandbox.Vast) func() {
	return sync.OnceFunc(func() {
		for _, instance := range market.Instances() {
			market.Rival(instance.Host, instance.Price)
		}
	})
}

// adaptToDemo fits the life cycle to machines that are this computer, and that go when the command does.
func (a *app) adaptToDemo(env *run.Env) {
	env.PrepareAgent = func(context.Context) (*msg.Message, error) { return nil, nil } // this executable will do
	env.StopOnSignal = true
	show := env.Show
	env.Show = func(e event.Event) {
		show(e)
		if saved, ok := e.Body.(*event.Checkpoint); ok && !saved.Final && a.demoRival != nil {
			a.demoRival()
		}
	}
}

func (a *app) sandboxCommand() *cobra.Command {
	var port, freeAfter int
	var withVast bool
	var market string
	cmd := &cobra.Command{
		Use: "sandbox", Short: "Serve simulated markets to try snipe against", Args: cobra.NoArgs,
		Long: `Serve simulated markets, their machines, a bucket and a chat group on loopback, until Ctrl-C.
Jobs sent there run on this computer, as you, with simulated cards.
Its stores are "cloud" (the bucket) and "bucket" (a folder).`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			signals := catchSignals()
			twin := sandbox.TwinOf(market)
			if twin == nil && market != "autodl" {
				return msg.FlagNeeds.With("flag", "--market", "need", strings.Join(sandbox.Markets(), "|"))
			} else if twin != nil && withVast {
				return msg.FlagsClash.With("a", "--market "+market, "b", "--vast")
			}
			box, dir, err := a.startSandbox(cmd.Context(), sandbox.Options{Port: port, Twin: twin, Received: a.sayReceived}, freeAfter)
			if err != nil {
				return err
			}
			home, config := filepath.Join(dir, "state"), box.Config
			if withVast {
				config = box.BothConfig
			}
			if a.printer.JSON {
				err = a.printer.Value(struct {
					URL    string `json:"url"`
					Token  string `json:"token"`
					Config string `json:"config"`
					Home   string `json:"home"`
				}{box.URL, sandbox.Token, config, home})
			} else {
				a.printer.Answer(msg.SandboxReady.With("url", box.URL, "config", shell.Quote(config), "home", shell.Quote(home)))
			}
			if err == nil {
				<-signals
			}
			return err
		},
	}
	cmd.Flags().IntVar(&port, "port", 0, "the market's `port` on 127.0.0.1 (default: any)")
	cmd.Flags().StringVar(&market, "market", "autodl", "the `provider` that the account sandbox is on")
	cmd.Flags().BoolVar(&withVast, "vast", false, "put the account vast in the configuration too")
	cmd.Flags().IntVar(&freeAfter, "free-after", 0, "stay sold out for the first `N` looks and listings")
	return cmd
}
