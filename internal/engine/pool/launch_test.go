package pool

import (
	"net/http"
	"testing"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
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
		m := &market{Account: &account.Account{Provider: p}}
		if got := m.shutdownCommand(provider.Login{Host: c.host}, agent.Facts{Hostname: c.hostname}); (got != "") != c.handed {
			t.Errorf("%s at %s is handed %q", c.hostname, c.host, got)
		}
	}
}

func TestARunWhoseSecretsCannotBeKeptIsNotLeftOpen(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.env.Random = func() float64 { return 0 }
		testfiles.Tree{"state/runs/222222/private.json/in-the-way": ""}.Write(w, w.dir)
		w.refused(msg.LedgerWriteFailed, "--type 4090 --env A=b -- train 1")
		if open, err := w.env.Ledger.OpenIDs(); err != nil || len(open) > 0 {
			w.Errorf("open: %v, %v", open, err)
		}
	})
}
