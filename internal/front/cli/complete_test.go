package cli

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// pressTab returns the words that are offered at the end of a line, and last cobra's directive.
func pressTab(env map[string]string, line string) string {
	out, _, _ := typeIn(env, strings.Split("__completeNoDesc "+line, " ")...)
	return strings.Join(strings.Fields(out), " ")
}

func TestTabOffersWordsAndNames(t *testing.T) {
	dir := t.TempDir()
	env := map[string]string{"SNIPE_HOME": filepath.Join(dir, "state"), "SNIPE_CONFIG": filepath.Join(dir, "config.yaml")}
	const config = `
accounts: {lab: {provider: host, hosts: [gpu01]}, mine: {provider: autodl, token: "${UNSET}"}}
stores: {bucket: {url: "s3://name"}}
notify: {group: {url: "${UNSET}"}}
`
	if err := os.WriteFile(env["SNIPE_CONFIG"], []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"--type 409": "4090 4090D :4", "offers --type 4090,a10": "4090,a10 4090,a100 4090,a10g :4", "--type RTX309": "RTX3090 RTX3090TI :4",
		"--on lab,": "lab,local lab,mine :4", "checkpoint list --store ": "bucket :4", "notify test ": "group :4",
		"--then ": "stop release keep hold :4", "status --lang ": "en zh :4", "completion f": "fish :4", "--tariff l": "learned :0",
		"--workdir ": ":16", "-f ": ":0", "--timeout ": ":4", "-- python ": ":0", "checkpoint save ": ":0", "cost ": ":4",
		"logs ": ":4", "schedule remove ": ":4",
	} {
		if got := pressTab(env, line); got != want {
			t.Errorf("%q: got %s, want %s", line, got, want)
		}
	}
	if _, err := os.Stat(env["SNIPE_HOME"]); err == nil {
		t.Error("the state folder was made")
	}
}

func TestTabOffersRunsAndLeavesTheLedgerAlone(t *testing.T) {
	env := map[string]string{"SNIPE_HOME": t.TempDir()}
	book, err := ledger.Open(env["SNIPE_HOME"])
	if err != nil {
		t.Fatal(err)
	}
	err = errors.Join(book.Save(&model.State{Run: model.Run{ID: "k1", Name: "bert", Closed: time.Now()}}), book.Save(&model.State{Run: model.Run{ID: "k2", Name: "训练"}}))
	check := func() {
		before, _ := filepath.Glob(filepath.Join(env["SNIPE_HOME"], "*"))
		for line, want := range map[string]string{"logs ": "训练 bert :4", "resume ": "训练 :4", "stop k": "k2 k1 :4", "--from b": "bert :4", "logs bert ": ":4"} {
			if got := pressTab(env, line); got != want {
				t.Errorf("%q: got %s, want %s", line, got, want)
			}
		}
		if after, _ := filepath.Glob(filepath.Join(env["SNIPE_HOME"], "*")); !slices.Equal(before, after) {
			t.Errorf("%v became %v", before, after)
		}
	}
	check() // while a run has it open
	if err = errors.Join(err, book.Close()); err != nil {
		t.Fatal(err)
	}
	check()
}
