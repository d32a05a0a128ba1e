package validate

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
	"github.com/gpu-snipe/snipe/provider"
)

func TestAWrongScheduleHidesNoOther(t *testing.T) {
	dir := testfiles.Tree{"c.yaml": `schedules:
  a: {cron: never, job: {on: local, command: train}}
  b: {cron: "@daily", job: {on: local, command: train, workdir: gone}}
  c: {cron: "@daily", job: {on: local, command: train, workdir: .}}
`}.Write(t, t.TempDir())
	cfg, err := config.Load(filepath.Join(dir, "c.yaml"), false, provider.Registry{}, func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, f := range (Subject{Config: cfg}).All() {
		if f.Check == "schedule" {
			got = append(got, f.Name+" "+string(f.Verdict))
		}
	}
	if strings.Join(got, ", ") != "a fail, b fail, c pass" {
		t.Error(got)
	}
}
