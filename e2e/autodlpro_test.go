//go:build unix

package e2e

import (
	"testing"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

func TestAJobOnABlindMarket(t *testing.T) {
	t.Parallel()
	fake := sandbox.FakeMarketOf("autodl-pro")
	u := newUser(t).withSandbox(sandbox.Options{FakeMarket: fake, Market: sandbox.FleetOptions{Hosts: fake.Hosts}})
	u.snipe(0, "offers", "--type", "4090D").says("neither stock nor prices")
	u.snipe(msg.StatusUsage, "watch", "--type", "4090D").says("neither stock nor prices")
	u.snipe(0, "--type", "vGPU-48GB,4090D", "--max-price", "2", "--", "echo trained").says("each poll is an order", "over the limit of ¥2.00").prints("trained\n")
	u.wantNoBill()
}
