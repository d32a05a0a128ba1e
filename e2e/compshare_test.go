//go:build unix

package e2e

import (
	"testing"

	"github.com/gpu-snipe/snipe/internal/sandbox"
)

func TestAJobOnCompShare(t *testing.T) {
	t.Parallel()
	fake := sandbox.FakeMarketOf("compshare")
	u := newUser(t).withSandbox(sandbox.Options{FakeMarket: fake, Market: sandbox.FleetOptions{Hosts: fake.Hosts}})
	u.snipe(0, "--type", "4090", "--max-price", "2", "--", "echo trained").says("cannot stop itself", "¥1.88").prints("trained\n")
	u.wantNoBill()
}
