package markettest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/plugin"
)

// Plugins returns the drivers of [sandbox.Plugins], whose plug-ins run in this process, and so on its virtual clock.
// A fault on the wire becomes one of the plug-in: it prints what it got, and when it got nothing it crashes and hangs by turns.
func Plugins() (drivers []provider.Driver) {
	for _, market := range sandbox.Plugins {
		driver := plugin.Driver(market.Name, nil)
		driver.Open = func(config provider.Config) (provider.Provider, error) {
			transport := config.HTTP.Transport
			if charging, ok := transport.(*ratelimit.Limiter); ok { // the driver has charged for the call
				transport = charging.Next
			}
			return plugin.Driver(market.Name, launcher(market, transport)).Open(config)
		}
		drivers = append(drivers, driver)
	}
	return drivers
}

func launcher(market sandbox.Plugin, transport http.RoundTripper) plugin.Launcher {
	var failures atomic.Int64
	return func(ctx context.Context, stdin []byte) (stdout, stderr []byte, err error) {
		if bytes.Contains(stdin, []byte(`"call":"describe"`)) {
			return []byte(market.Description()), nil, nil
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://market.test/", bytes.NewReader(stdin))
		if err != nil {
			return nil, nil, err
		}
		reply, err := transport.RoundTrip(request)
		if err != nil {
			if failures.Add(1)%2 == 0 {
				<-ctx.Done()
			}
			return nil, append([]byte("Traceback, while serving "), stdin...), errors.New("exit status 1")
		}
		defer reply.Body.Close()
		stdout, err = io.ReadAll(reply.Body)
		return stdout, nil, err
	}
}
