//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gpu-snipe/snipe/internal/sandbox"
)

func TestAPodStopsItselfAndIsStartedAgainForItsResults(t *testing.T) {
	t.Parallel()
	fake := sandbox.FakeMarketOf("runpod")
	u := newUser(t).withSandbox(sandbox.Options{FakeMarket: fake, Market: sandbox.FleetOptions{Hosts: fake.Hosts}})
	u.snipe(0, "--type", "4090", "--output", "results", "--detach", "--", `mkdir results; basename "$PWD" >results/where; echo trained`)
	if !eventually(func() bool { return !u.billing() }) {
		t.Fatal("the pod did not stop itself")
	}

	// The second boot has another host key, and nothing of the first but the volume.
	to := filepath.Join(t.TempDir(), "results")
	u.snipe(0, "fetch", "--to", to)
	if got, err := os.ReadFile(filepath.Join(to, "where")); string(got) != "workspace\n" {
		t.Errorf("the job ran in %q, %v", got, err)
	}
	u.wantNoBill()
}
