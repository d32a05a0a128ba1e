package market

import (
	"net/http"
	"testing"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/autodl"
)

func TestOnlyAProvidersOwnMachineIsHandedItsShutdown(t *testing.T) {
	p, err := autodl.Driver().Open(provider.Config{Token: "t", HTTP: &http.Client{}})
	if err != nil {
		t.Fatal(err)
	}
	const container = "autodl-container-a1b2c3d4ez-0f1e2d3c"
	for _, c := range []struct {
		host, hostname string
		handed         bool
	}{
		{"connect.example.test", container, true},
		{"connect.example.test", "gpu01", false},
		{"connect.example.test", container + ".lab", false},
		{"127.0.0.1", container, false},
		{"localhost", container, false},
	} {
		m := &Market{Account: &account.Account{Provider: p}}
		if got := m.shutdownCommand(provider.Login{Host: c.host}, protocol.Facts{Hostname: c.hostname}); (got != "") != c.handed {
			t.Errorf("%s at %s is handed %q", c.hostname, c.host, got)
		}
	}
}
