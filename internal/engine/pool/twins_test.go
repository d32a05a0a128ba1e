package pool

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/provider"
)

// on returns a twin's market with its sample of hosts, as hostA, hostB and dearHost.
func on(name string) markets {
	twin := sandbox.TwinOf(name)
	all := slices.Clone(twin.Hosts)
	all[0].ID, all[1].ID, all[2].ID = hostA, hostB, dearHost
	return markets{twin: twin, autodl: hosts(all...)}
}

// TestChaosOnTwins is TestChaos on each of the other markets. There a seed is one history for each market.
func TestChaosOnTwins(t *testing.T) {
	for _, twin := range sandbox.Twins {
		t.Run(twin.Provider, func(t *testing.T) {
			t.Parallel()
			eachSeed(t, 6, func(seed uint64) bool { return playHistory(t, seed, twinHistory(t, twin.Provider, seed)) })
		})
	}
}

func twinHistory(t *testing.T, name string, seed uint64) *history {
	h := calmHistory(seed)
	h.faultRate, h.crashes, h.mishaps, h.markets = h.random.Float64()*0.35, h.random.IntN(4), h.random.IntN(4), on(name)
	drawn, fleet := h.autodl(), &h.markets.autodl
	for i, luck := range drawn.Hosts {
		fleet.Hosts[i].FreeAfter, fleet.Hosts[i].FailsToBoot, fleet.Hosts[i].Cards = luck.FreeAfter, luck.FailsToBoot, luck.Cards
	}
	fleet.Instances, fleet.Timing = drawn.Instances, drawn.Timing

	m := termsOf(t, name)
	spot := m.Traits().Discount != nil && h.random.IntN(2) == 0
	h.traits = m.Traits()
	h.line = fmt.Sprintf("--type %s,%s --max-price %v --timeout 20m --hold 4m --unguarded --spot=%v", h.markets.twin.DearType, h.markets.twin.Type, maxPrice, spot)
	keeping := []string{"", " --then release", " --output results", " --checkpoint out --store cloud --every 70s", " --checkpoint out --store cloud --every 70s --then release"}
	if !spot && !h.traits.StopErases {
		keeping = append(keeping, " --checkpoint out")
	}
	if h.line += pick(h, "", " --eager") + pick(h, "", " --detach") + pick(h, keeping...); h.random.IntN(4) > 0 {
		h.line += pick(h, " -- train 3", " -- train 3", " -- train 3 1", " -- train 0 1")
		return h
	}
	h.line += " --budget 0.15 -- train 9"
	if m.StopsItself() {
		h.budget = 0.15
	} else if m.HasTimer(spot) { // which stands behind the limit, and may not be set that soon
		h.budget, h.pardon, h.onlyTimer = 0.15, market.LimitMargin+5*time.Minute, true
	}
	return h
}

// termsOf returns a market that can only tell its traits and abilities.
func termsOf(t *testing.T, name string) *market.Market {
	driver, _ := allDrivers().Find(name)
	opened, err := driver.Open(provider.Config{Token: sandbox.Token, HTTP: &http.Client{}, Options: sandbox.TwinOf(name).Options})
	if err != nil {
		t.Error(err)
	}
	m := &market.Market{Account: &account.Account{Provider: opened}}
	m.Config.ShutdownCommand = sandbox.TwinOf(name).ShutdownCommand
	return m
}
