//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"sync"
	"testing"

	"github.com/gpu-snipe/snipe/internal/sandbox"
)

func bothMarkets(t *testing.T) *user {
	t.Helper()
	t.Parallel()
	u := newUser(t).withSandbox(sandbox.Options{Market: quickMarket(), Vast: sandbox.VastDemoStock(0)})
	u.Config = u.BothConfig
	u.env = append(u.env, "SNIPE_CONFIG="+u.Config)
	return u
}

func (p *process) offers() (brief string) {
	p.t.Helper()
	var rows []struct {
		Account, GPU string
		Price        float64
	}
	must(p.t, json.Unmarshal([]byte(p.stdout.String()), &rows))
	for _, row := range rows {
		brief += fmt.Sprintf("%s %s %.1f; ", row.Account, row.GPU, row.Price)
	}
	return brief
}

func TestOffersComparesAllAccounts(t *testing.T) {
	u := bothMarkets(t)
	// Neither market answers until both have been asked.
	var asked sync.WaitGroup
	asked.Add(2)
	meet := sandbox.Before(func() { asked.Done(); asked.Wait() })
	u.Market.Stage("", meet)
	u.Vast.Stage("", meet)
	u.editConfig("¥7.10", "¥4.5")
	if got, want := u.snipe(0, "offers", "--type", "4090", "--json").offers(), "vast RTX 4090 0.4; sandbox RTX 4090 1.9; vast RTX 4090 0.4; "; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := u.snipe(0, "offers", "--on", "sandbox", "--min-vram", "40G", "--json").offers(), "sandbox vGPU-48GB 2.9; sandbox A100-PCIE-40GB 3.3; "; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	u.snipe(0, "offers", "--type", "4090-48G").says("vast", "vGPU-48GB")
	u.snipe(2, "offers", "--type", "4091").says("4090")
	u.snipe(2, "offers", "--min-vram", "900G").says("--min-vram")
	u.Market.ExpireToken()
	u.snipe(125, "offers", "--type", "3090").says("sandbox is left out", "vast", "RTX 3090")
}

func TestMinVRAMRentsTheCheapestThatHasIt(t *testing.T) {
	u := bothMarkets(t)
	u.snipe(0, "--min-vram", "30G", "--dry-run").says("Would rent 1 × V100-32GB")
	u.snipe(2, "--on", "sandbox", "--type", "4090", "--min-vram", "30G").says("Lower --min-vram")
	u.snipe(2, "--on", "sandbox", "--instance", "my-box", "--min-vram", "30G").says("RTX 4090")
}
