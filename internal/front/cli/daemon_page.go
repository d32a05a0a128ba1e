package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app/daemon"
	"github.com/gpu-snipe/snipe/internal/front/web"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// servePage serves the page, unless the address is "off", until the function that it returns is called.
func (c daemonCommands) servePage(ctx context.Context, address string, options web.Options) (stop func(), err error) {
	if address == "off" {
		return func() {}, nil
	}
	server, err := web.Listen(ctx, cmp.Or(address, web.DefaultAddress), options)
	if address == "" && msg.ListenFailed.Is(err) { // another user's daemon may have it, which must not cost this one its schedules
		c.printer.Say(msg.UsualPortTaken.With("address", web.DefaultAddress))
		server, err = web.Listen(ctx, "0", options)
	}
	if err != nil {
		return nil, err
	}
	if onTerminal := c.printer.Width != nil; onTerminal || options.Simulated {
		c.printer.Say(msg.PageReady.With("url", server.URL()))
	} else { // a log must not have the token
		c.printer.Say(msg.PageAt.With("url", server.Origin))
	}
	return func() { _ = server.Close() }, nil // an error would only be about closing connections
}

func (c daemonCommands) pageURLCommand() *cobra.Command {
	return &cobra.Command{
		Use: "url", Short: "Print the page's address, with its token", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			home, err := c.app().StateDir()
			if err != nil {
				return err
			}
			access, err := web.LoadAccess(home)
			if err != nil {
				return err
			}
			if host := daemon.OtherHost(home); host != "" {
				c.printer.Say(msg.PageOnOtherHost.With("host", host))
			} else if !daemon.Running(home) {
				c.printer.Say(msg.PageNotServed.With())
			}
			if c.printer.JSON {
				return c.printer.Value(struct {
					URL string `json:"url"`
					web.Access
				}{access.URL(), access})
			}
			_, err = fmt.Fprintln(c.printer.Out, access.URL())
			return err
		},
	}
}
