package sandbox

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
)

// Twin describes the stand-in for a market that is served in front of a [Fleet], in AutoDL's place.
type Twin struct {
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
}

// Twins are all of them.
var Twins = []Twin{
	autoDLProTwin,
	CompShareReadings{}.Twin(),
	lambdaTwin,
	runPodTwin,
}

// TwinOf returns the twin of a provider, or nil.
func TwinOf(provider string) *Twin {
	if at := slices.IndexFunc(Twins, func(t Twin) bool { return t.Provider == provider }); at >= 0 {
		return &Twins[at]
	}
	return nil
}

// Config is [Config] with the account sandbox on this market.
func (t *Twin) Config(url string, rate int, storeDir string) string {
	options, _ := json.Marshal(t.Options) // JSON is YAML too
	return configWith(fmt.Sprintf("  sandbox: {provider: %s, token: %s, base_url: %q, rate: %d, shutdown_command: %q, options: %s}\n",
		t.Provider, Token, url, rate, t.ShutdownCommand, options), url, storeDir)
}

// Markets names the providers that the account sandbox can be on.
func Markets() []string {
	names := []string{"autodl"}
	for _, twin := range Twins {
		names = append(names, twin.Provider)
	}
	return names
}

// Shelves returns a quick market with the sample of hosts, whose cards come free after that many looks and listings.
func (t *Twin) Shelves(freeAfter int) FleetOptions {
	options := FleetOptions{Hosts: slices.Clone(t.Hosts), Timing: quickTiming}
	for i := range options.Hosts {
		options.Hosts[i].FreeAfter = freeAfter
	}
	return options
}
