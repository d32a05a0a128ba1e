package drivercheck

import (
	"context"
	"testing"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/provider"
)

type wallet struct {
	provider.Provider
	balance bidding.Money
}

func (wallet) Traits() provider.Traits { return provider.Traits{Currency: "USD"} }

func (w wallet) Balance(context.Context) (bidding.Money, error) { return w.balance, nil }

func TestAnUnknownBalanceIsNotAnEmptyOne(t *testing.T) {
	for balance, want := range map[bidding.Money]Verdict{{}: Skip, {Currency: "USD"}: Pass, {Amount: bidding.One}: Fail} {
		c := checker{Subject: Subject{Provider: wallet{balance: balance}}}
		if got, detail := c.tellsBalance(t.Context()); got != want {
			t.Errorf("%#v: %s, %v", balance, got, detail)
		}
	}
}
