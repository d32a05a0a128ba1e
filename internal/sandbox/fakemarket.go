package sandbox

import (
	"net/http"
	"slices"
)

// FakeMarket describes the stand-in for a market that is served in front of a [Fleet], in AutoDL's place.
type FakeMarket struct {
	Provider string
	// Serve is called once for a fleet, before anything is ordered there.
	Serve func(*Fleet) http.Handler
	// Options and ShutdownCommand are those of its account.
	Options         map[string]string
	ShutdownCommand string
	// Hosts are a sample: two with 24 GiB cards of one model at about 1900 a GPU-hour, then one of another model at 3100.
	// Type and DearType are how a user names the two models.
	Hosts          []Host
	Type, DearType string
	// Throttle is how it refuses a request as too frequent.
	Throttle Fault
	// RefuseUnknown refuses a request in those words, with a code that no client knows.
	RefuseUnknown func(words string) Fault
}

// FakeMarkets are those of the built-in drivers.
var FakeMarkets = []FakeMarket{
	autoDLProFake,
	CompShareReadings{}.FakeMarket(),
	lambdaFake,
	RunPodReadings{}.FakeMarket(),
}

// FakeMarketOf returns the fake market of a provider, or nil.
func FakeMarketOf(provider string) *FakeMarket {
	if at := slices.IndexFunc(FakeMarkets, func(t FakeMarket) bool { return t.Provider == provider }); at >= 0 {
		return &FakeMarkets[at]
	}
	return nil
}

// Markets names the providers that the account sandbox can be on.
func Markets() []string {
	names := []string{"autodl"}
	for _, fake := range FakeMarkets {
		names = append(names, fake.Provider)
	}
	return names
}
