package job

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func fromFile(t *testing.T, dir, text string) (*Job, error) {
	d := NewDraft()
	return &d.Job, d.ApplyFile(filepath.Join(testfiles.Tree{"j.yaml": text}.Write(t, dir), "j.yaml"))
}

func TestAJobFileTypedOnChineseWindows(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("USERPROFILE", dir)
	want, err := fromFile(t, dir, `{type: "4090,3090", gpus: 2-4, max_price: ¥2.5, timeout: 36h, min_vram: 24G, spot: true, then: keep, timezone: UTC,
  workdir: ., data: "sets/train:in/x", output: runs/best, command: "echo 好：一，二"}`)
	if err != nil {
		t.Fatal(err)
	}
	want.Tariff = Learned
	got, err := fromFile(t, dir, `Type：[４０９０，3090]
GPUS：２～４
Max Price: 2.5元
timeout：1D 12H　
min-vram：24ｇｂ
spot: Yes
then: KEEP
timezone: UTC
tariff: Learned
workdir: ~
data: ".\sets\train:in\x"
output: runs\best
command：echo 好：一，二
`)
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

func TestWhatCouldBeMisreadIsRefused(t *testing.T) {
	cases := map[string]string{
		"\nmax_price:":                  "line 2: max_price: it has no value",
		"then: relase":                  "Nearest: release",
		"command: [python，train.py]":    "line 1: command: a full-width comma",
		"command: {python: a}":          "expected one value",
		"command: a\nCommand: b":        "given twice",
		`data: "sets\train"`:            "single quotes",
		`output: C:\out`:                "on the GPU machine",
		"version: 2\ngpus: {a: {b: c}}": "needs a newer snipe",
		"teleport: yes\nversion: 2":     "needs a newer snipe",
		"output: C:/out":                "on the GPU machine",
		"priority: high":                "whole number",
	}
	if runtime.GOOS != "windows" {
		cases[`data: D:\sets`] = "on a Windows computer"
	}
	for text, want := range cases {
		if _, err := fromFile(t, t.TempDir(), text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
