//go:build unix

package e2e

import (
	"testing"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

func TestLambdaBillsUntilSnipeIsBack(t *testing.T) {
	t.Parallel()
	fake := sandbox.FakeMarketOf("lambda")
	u := newUser(t).withSandbox(sandbox.Options{FakeMarket: fake, Market: sandbox.FleetOptions{Hosts: fake.Hosts}})
	job := []string{"--type", "A10", "--output", "results", "--detach", "--", "mkdir results; echo done >results/summary"}
	u.snipe(msg.StatusUsage, job...).says("--unguarded")
	u.snipe(0, append([]string{"--unguarded"}, job...)...).says("ubuntu@", "will NOT stop by itself")
	u.snipe(0, "status").says("resume or stop it", "IS BILLING")
	u.snipe(0, "resume").says("1 file", "off and released")
	if left := u.Market.Instances(); len(left) > 0 {
		t.Errorf("the account holds %+v", left)
	}
}
