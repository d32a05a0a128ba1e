package app

import (
	"testing"

	"github.com/gpu-snipe/snipe/internal/engine/drivers"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/provider"
)

func TestEveryBuiltInProviderIsListedWithoutAnAccount(t *testing.T) {
	providers := New(Options{Drivers: drivers.Builtin()}).Providers()
	for _, name := range drivers.Builtin().Names() {
		row := ProviderInfo{Name: name}
		providers.describe(&row)
		if row.Problem != nil {
			t.Errorf("%s: %v", name, row.Problem)
		}
	}
}

func TestOnlyAHostShowsHowManyCardsItHas(t *testing.T) {
	c := hunt.Candidate{Offer: provider.Offer{Idle: 1, Total: 8}}
	if host, pool := offerOf("", c, false).IdleText(), offerOf("", c, true).IdleText(); host != "1/8" || pool != "1+" {
		t.Errorf("a host shows %s and a pool %s", host, pool)
	}
}
