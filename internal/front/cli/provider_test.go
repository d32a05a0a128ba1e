package cli

import (
	"testing"

	"github.com/gpu-snipe/snipe/internal/engine/drivers"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/provider"
)

func TestEveryBuiltInProviderIsListedWithoutAnAccount(t *testing.T) {
	a := &app{drivers: drivers.Builtin()}
	for _, name := range a.drivers.Names() {
		row := providerRow{Name: name}
		if a.describe(&row); row.Problem != nil {
			t.Errorf("%s: %v", name, row.Problem)
		}
	}
}

func TestOnlyAHostShowsHowManyCardsItHas(t *testing.T) {
	c := hunt.Candidate{Offer: provider.Offer{Idle: 1, Total: 8}}
	if host, pool := offerOf("", c, false).idle(), offerOf("", c, true).idle(); host != "1/8" || pool != "1+" {
		t.Errorf("a host shows %s and a pool %s", host, pool)
	}
}
