//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/sandbox"
)

func TestATraceHasTheExchangesWithoutTheirSecrets(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(2, "instances", "--trace", "no/such/folder").says("--trace")
	u.Market.Stage(sandbox.PathList, sandbox.Reply(502, "<p>no route for "+sandbox.Token))
	u.snipe(0, "--type", "4090", "--trace", "trace.jsonl", "--", "true")

	data, err := os.ReadFile(u.dir + "/trace.jsonl")
	must(t, err)
	var paths []string
	for line := range strings.Lines(string(data)) {
		var exchange struct{ URL string }
		must(t, json.Unmarshal([]byte(line), &exchange))
		paths = append(paths, strings.TrimPrefix(exchange.URL, u.URL))
	}
	if len(paths) != len(u.Market.Requests("")) || !slices.Contains(paths, sandbox.PathOrder) {
		t.Errorf("it has %q", paths)
	}
	for words, want := range map[string]bool{
		`"root_password":"***"`: true, `"reply":"<p>no route for ***"`: true, `"req_gpu_amount":1`: true, sandbox.Token: false, "hook": false,
	} {
		if strings.Contains(string(data), words) != want {
			t.Errorf("%s is there: %v", words, !want)
		}
	}
}
