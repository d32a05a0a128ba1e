package sandbox

import (
	"fmt"
	"slices"
	"time"
)

var quickTiming = Timing{Listed: 300 * time.Millisecond, Boot: time.Second, Stop: 300 * time.Millisecond}

// DemoStock returns a market with a host for every model and one stopped instance, my-box.
// Cards come free after that many polls and listings.
func DemoStock(freeAfter int) FleetOptions {
	options := FleetOptions{Timing: quickTiming}
	for i, model := range autoDLModels {
		options.Hosts = append(options.Hosts, Host{
			ID: fmt.Sprintf("a1b2c3d4e%d", i), Region: autoDLRegions[i%4].sign, Model: model.name, Total: 8, Idle: 4, Price: model.price, FreeAfter: freeAfter,
		})
	}
	host := options.Hosts[0].ID
	options.Instances = []Instance{{ID: host + "-0f1e2d3c", Name: "my-box", Host: host, GPUs: 1, Status: "shutdown"}}
	return options
}

// VastDemoStock returns a market with RTX 4090 and 3090 hosts of one and two cards.
// They come free after that many polls and listings.
func VastDemoStock(freeAfter int) VastOptions {
	options := VastOptions{Timing: quickTiming, Hosts: []VastHost{
		{ID: 101, Model: "RTX 4090", Country: "US", GPUs: 1, Price: 400, MinBid: 200},
		{ID: 102, Model: "RTX 4090", Country: "CA", GPUs: 1, Price: 440, MinBid: 220},
		{ID: 103, Model: "RTX 4090", Country: "DE", GPUs: 2, Price: 820, MinBid: 420},
		{ID: 104, Model: "RTX 3090", Country: "US", GPUs: 1, Price: 220, MinBid: 110},
		{ID: 105, Model: "RTX 3090", Country: "JP", GPUs: 2, Price: 460, MinBid: 240},
	}}
	for i := range options.Hosts {
		options.Hosts[i].FreeAfter = freeAfter
	}
	return options
}

// DemoStock returns a quick market with the sample of hosts, whose cards come free after that many polls and listings.
func (t *FakeMarket) DemoStock(freeAfter int) FleetOptions {
	options := FleetOptions{Hosts: slices.Clone(t.Hosts), Timing: quickTiming}
	for i := range options.Hosts {
		options.Hosts[i].FreeAfter = freeAfter
	}
	return options
}
