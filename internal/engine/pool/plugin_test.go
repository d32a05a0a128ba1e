package pool

import (
	"slices"
	"testing"

	"github.com/gpu-snipe/snipe/internal/engine/drivers"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/markettest"
	"github.com/gpu-snipe/snipe/provider"
)

// Here the plug-ins are fake markets like any other, also for TestChaos.
func init() {
	for _, market := range sandbox.Plugins {
		sandbox.FakeMarkets = append(sandbox.FakeMarkets, market.FakeMarket())
	}
}

func allDrivers() provider.Registry {
	return provider.Registry{Drivers: slices.Concat(drivers.Builtin().Drivers, markettest.Plugins(), []provider.Driver{schedulerDriver})}
}

func TestAPluginThatFailsAroundAnOrderCausesNoSecond(t *testing.T) {
	for _, market := range sandbox.Plugins {
		t.Run(market.Name, func(t *testing.T) {
			simulateOn(t, on(market.Name), func(w *world) {
				// It crashes before the first order and prints nonsense for the second. The third is placed, and then it hangs.
				w.market.Stage(sandbox.PathOrder, sandbox.LoseRequest, sandbox.ProxyPage, sandbox.LoseReply)
				w.snipe(0, "--type 4090 -- train 1")
				for _, words := range []string{"exit status 1", "Sign in to use this network", "did not end within 30s"} {
					w.wantSaid(words)
				}
				if all := rentals(w); len(all) != 1 || all[0].billing || w.spent() != 3 {
					w.Errorf("%d orders made %+v", w.spent(), all)
				}
			})
		})
	}
}

func TestAPluginsReceiptForTheUsersOwnInstanceIsNotBelieved(t *testing.T) {
	m := on("plugin-full")
	m.autodl.Instances = []sandbox.Instance{{ID: myBox, Name: "my-box", Host: hostB, GPUs: 1, Status: "running"}}
	simulateOn(t, m, func(w *world) {
		w.market.Stage(sandbox.PathOrder, sandbox.Reply(200, `{"result": {"id": "`+myBox+`"}}`))
		w.snipe(0, "--type 4090 --then release -- train 1")
		w.wantSaid("must be new")
		w.wantAccount("running")
	})
}

func TestAnInstanceThatAPluginComesToListWithoutGPUsIsNotStarted(t *testing.T) {
	m := on("plugin-full")
	m.autodl.Instances = []sandbox.Instance{{ID: myBox, Name: "my-box", Host: hostA, GPUs: 1, Status: "shutdown"}}
	simulateOn(t, m, func(w *world) {
		cardless := sandbox.Reply(200, `{"result": {"instances": [{"id": "`+myBox+`", "name": "my-box", "host": "h", "state": "stopped", "price": 1}]}}`)
		w.market.Stage(sandbox.PathList, sandbox.Before(func() {}), cardless, cardless)
		w.snipe(0, "--instance my-box -- train 1")
		w.wantSaid("now listed without GPUs")
		w.wantAccount("shutdown")
	})
}
