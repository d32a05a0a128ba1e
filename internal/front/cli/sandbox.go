package cli

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// startSandbox starts a sandbox in a temporary folder. Both go when the command ends.
func (s *session) startSandbox(ctx context.Context, options sandbox.Options, freeAfter int) (box *sandbox.Sandbox, dir string, err error) {
	if runtime.GOOS == "windows" {
		return nil, "", msg.NeedsUnix.With()
	}
	if dir, err = os.MkdirTemp("", "snipe-sandbox-"); err != nil {
		return nil, "", err
	}
	s.closers = append(s.closers, func() { _ = os.RemoveAll(dir) })
	options.Dir, options.Market, options.Vast, options.SSHDelay = dir, sandbox.DemoStock(freeAfter), sandbox.VastDemoStock(freeAfter), time.Second
	if options.FakeMarket != nil {
		options.Market = options.FakeMarket.DemoStock(freeAfter)
	}
	if box, err = sandbox.Start(ctx, options); err != nil {
		return nil, "", msg.SandboxFailed.With("detail", err)
	}
	s.closers = append(s.closers, func() { _ = box.Close() })
	return box, dir, nil
}

func (s *session) sayReceived(text string) { s.printer.Say(msg.WebhookReceived.With("text", text)) }

func (s *session) sandboxCommand() *cobra.Command {
	var port, freeAfter int
	var withVast bool
	var market string
	cmd := &cobra.Command{
		Use: "sandbox", Short: "Serve simulated markets to try snipe against", Args: cobra.NoArgs,
		Long: `Serve simulated markets, their machines, a bucket and a chat group on loopback, until Ctrl-C.
Jobs sent there run on this computer, as you, with simulated cards.
Its stores are "cloud" (the bucket) and "bucket" (a folder).`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			signals := catchSignals(nil)
			fake := sandbox.FakeMarketOf(market)
			if fake == nil && market != "autodl" {
				return msg.FlagNeeds.With("flag", "--market", "need", strings.Join(sandbox.Markets(), "|"))
			} else if fake != nil && withVast {
				return msg.FlagsClash.With("a", "--market "+market, "b", "--vast")
			}
			box, dir, err := s.startSandbox(cmd.Context(), sandbox.Options{Port: port, FakeMarket: fake, Received: s.sayReceived}, freeAfter)
			if err != nil {
				return err
			}
			home, config := filepath.Join(dir, "state"), box.Config
			if withVast {
				config = box.BothConfig
			}
			if s.printer.JSON {
				err = s.printer.Value(struct {
					URL    string `json:"url"`
					Token  string `json:"token"`
					Config string `json:"config"`
					Home   string `json:"home"`
				}{box.URL, sandbox.Token, config, home})
			} else {
				flags := "--instance my-box"
				if fake != nil {
					flags = "--type " + fake.Type
				}
				s.printer.Answer(msg.SandboxReady.With("market", market, "url", box.URL, "config", shell.Quote(config), "home", shell.Quote(home), "flags", flags))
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
	cmd.Flags().IntVar(&freeAfter, "free-after", 0, "stay sold out for the first `N` polls and listings")
	return cmd
}
