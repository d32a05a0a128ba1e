package e2e

import (
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func TestARehearsedJobRunsOnAClone(t *testing.T) {
	t.Parallel()
	market := quickMarket()
	market.Hosts = []sandbox.Host{
		{ID: "aaaaaaaaaa", Region: "west-B", Model: "RTX 4090", Total: 8, Price: 1880},
		{ID: "bbbbbbbbbb", Region: "west-C", Model: "RTX 4090", Total: 8, Idle: 1, Price: 1900},
	}
	market.Instances = []sandbox.Instance{{ID: "aaaaaaaaaa-0f1e2d3c", Name: "my-box", Host: "aaaaaaaaaa", GPUs: 1, Status: "shutdown"}}
	market.Cloning.Takes = 300 * time.Millisecond
	u := newUser(t).withSandbox(sandbox.Options{Market: market})
	testfiles.Tree{"autodl-tmp/data": "mine\n"}.Write(t, u.myBox())

	rehearse := []string{"--instance", "my-box", "--clone-after", "1s", "--eager", "--timeout", "2m", "--rehearse", "--setup"}
	u.snipe(2, append(rehearse, "no-such-program", "--", "cat", "data")...).says("status 127, so no card was taken")
	u.snipe(0, append(rehearse, "test -f data", "--", "cat", "data")...).says("--setup works", "From now on use").prints("mine\n")
	u.wantNoBill()
}
