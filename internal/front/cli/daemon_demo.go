package cli

import (
	"context"
	"path/filepath"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/app/demo"
	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// stageDaemonDemo gives the daemon a sandbox, and a ledger with a past and a schedule. It returns the work to start.
// The user's configuration, token and ledger are not touched.
func (c daemonCommands) stageDaemonDemo(ctx context.Context) ([]app.Work, error) {
	box, dir, err := c.startSandbox(ctx, sandbox.Options{}, 0) // the chat would push the page's address off the screen
	if err != nil {
		return nil, err
	}
	c.enterSandbox(box, dir)
	c.printer.Say(msg.DemoPast.With("config", shell.Quote(c.options.ConfigPath), "home", shell.Quote(c.options.Home)))
	box.Market.SetBalance(5_000_000)
	for _, host := range sandbox.DemoStock(0).Hosts {
		if host.Model == demo.SoldOut {
			box.Market.SetIdle(host.ID, 0)
		}
	}

	c.options.Show = func(e event.Event) { // the rest is on the page
		if _, failed := e.Body.(*event.Error); failed {
			c.printer.Event(e)
		}
	}
	return demo.Prepare(c.app(), filepath.Join(dir, "job"))
}
