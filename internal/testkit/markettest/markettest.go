// Package markettest connects a driver to its stand-in market, for tests on a virtual clock.
package markettest

import (
	"net/http"
	"testing"

	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/providertest"
)

// Market is a driver that is connected to its fake market.
type Market struct {
	provider.Provider
	Fleet    *sandbox.Fleet
	Machines *sandbox.NoMachines
	fake     *sandbox.FakeMarket
}

// Connect opens the driver with its fake market's options. A fleet without hosts gets the fake market's sample.
func Connect(t *testing.T, driver provider.Driver, fleet sandbox.FleetOptions) Market {
	t.Helper()
	m := Market{Machines: &sandbox.NoMachines{}, fake: sandbox.FakeMarketOf(driver.Name)}
	fleet.Machines = m.Machines
	if fleet.Hosts == nil {
		fleet.Hosts = m.fake.Hosts
	}
	m.Fleet = sandbox.NewAutoDL(fleet).Fleet
	t.Cleanup(m.Fleet.Close)
	var err error
	m.Provider, err = driver.Open(provider.Config{
		Token: sandbox.Token, Options: m.fake.Options, HTTP: &http.Client{Transport: sandbox.Transport{Handler: m.fake.Serve(m.Fleet)}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// ForSuite returns it as the conformance suite wants it.
func (m Market) ForSuite(request provider.Request) providertest.Market {
	market := ForSuite(m.Provider, request, m.Fleet, m.fake)
	market.Admits = m.Machines.Admits
	return market
}

// ForSuite returns a driver that is connected to that fleet as the conformance suite wants it, but for Admits.
func ForSuite(p provider.Provider, request provider.Request, fleet *sandbox.Fleet, fake *sandbox.FakeMarket) providertest.Market {
	return providertest.Market{
		Provider: p, Request: request, Token: sandbox.Token, Stage: stager(fleet, fake.Throttle),
		Spoil:         func() { fleet.SpoilFirstHost(true) },
		RefuseUnknown: func(words string) { fleet.Stage("", fake.RefuseUnknown(words)) },
	}
}

// stager stages the suite's faults on a fleet.
func stager(fleet *sandbox.Fleet, throttle sandbox.Fault) func(providertest.Fault) {
	faults := map[providertest.Fault]func(){
		providertest.LoseReply:   func() { fleet.Stage("", sandbox.LoseReply) },
		providertest.Garble:      func() { fleet.Stage("", sandbox.ProxyPage) },
		providertest.Throttle:    func() { fleet.Stage("", throttle) },
		providertest.ExpireToken: fleet.ExpireToken,
		providertest.EmptyWallet: func() { fleet.SetBalance(0) },
		providertest.SellOut:     func() { fleet.SetIdle("", 0) },
		providertest.Restock:     func() { fleet.SetIdle("", 4) },
	}
	return func(fault providertest.Fault) { faults[fault]() }
}
