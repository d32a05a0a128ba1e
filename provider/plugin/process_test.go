//go:build unix

package plugin_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/plugin"
)

// install is not for parallel tests: a file cannot be run while another's fork holds it open for writing.
func install(t *testing.T, dir, name, lines string) string {
	t.Helper()
	path := filepath.Join(dir, "snipe-provider-"+name)
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+lines+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAPluginGetsItsRequestAndNoOtherSecret(t *testing.T) {
	t.Setenv("VAST_API_KEY", "theirs")
	t.Setenv("no_proxy", "kept")
	path := install(t, t.TempDir(), "test", `cat; echo " $# $VAST_API_KEY $no_proxy" snipe-provider-*`)
	if stdout, _, err := plugin.Executable(path)(t.Context(), []byte("request")); err != nil || string(stdout) != "request 0  kept snipe-provider-test\n" {
		t.Errorf("got %q, %v", stdout, err)
	}
}

func TestOnlyAPluginThatNeverRanHasDoneNothing(t *testing.T) {
	for lines, want := range map[string]string{
		`echo '{"error": {"kind": "refused"}}'; exit 3`: "exit status 3", `kill -s KILL $$`: "killed", `yes`: "more than 8 MiB",
	} {
		_, _, err := plugin.Executable(install(t, t.TempDir(), "test", lines))(t.Context(), nil)
		if err == nil || provider.Undone(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", lines, err)
		}
	}
	if _, _, err := plugin.Executable(filepath.Join(t.TempDir(), "gone"))(t.Context(), nil); !errors.Is(err, provider.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}

func TestEndlessStderrIsCutToItsEnd(t *testing.T) {
	_, stderr, err := plugin.Executable(install(t, t.TempDir(), "test", `{ yes | head -n 200000; echo last; } >&2`))(t.Context(), nil)
	if err != nil || len(stderr) != 1<<16 || !strings.HasSuffix(string(stderr), "last\n") {
		t.Errorf("got %d bytes, %v", len(stderr), err)
	}
}

func TestNothingOutlivesACall(t *testing.T) {
	children := `env -i sleep 600 >/dev/null 2>&1 & echo $! >pids; sleep 600 & echo $! >>pids; `
	if _, err := exec.LookPath("setsid"); err == nil {
		children += `(setsid sleep 600 & echo $! >>pids); `
	}
	for _, hangs := range []bool{true, false} {
		dir := t.TempDir()
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			for ; hangs && ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
				if _, err := os.Stat(filepath.Join(dir, "ready")); err == nil {
					cancel()
				}
			}
		}()
		_, _, err := plugin.Executable(install(t, dir, "test", children+map[bool]string{true: ": >ready; wait"}[hangs]))(ctx, nil)
		cancel()
		pids, _ := os.ReadFile(filepath.Join(dir, "pids"))
		if (err != nil) != hangs || len(pids) == 0 {
			t.Fatalf("hangs: %v; got %v and the children %q", hangs, err, pids)
		}
		for word := range strings.FieldsSeq(string(pids)) {
			pid, _ := strconv.Atoi(word)
			if left, alive := proc.Find(pid); alive {
				t.Errorf("hangs: %v; %s is left", hangs, left.Command)
			}
		}
	}
}

func TestOnlyThePathsAbsoluteFoldersAreSearched(t *testing.T) {
	here, first, second := t.TempDir(), t.TempDir(), t.TempDir()
	t.Chdir(here)
	t.Setenv("PATH", ".::"+first+":"+second)
	for _, dir := range []string{here, first, second} {
		install(t, dir, "both", "")
	}
	install(t, here, "here", "")
	install(t, first, "old.bak", "")
	if path, _ := plugin.Find("both"); filepath.Dir(path) != first || !slices.Equal(plugin.Names(), []string{"both"}) {
		t.Errorf("found %s among %q", path, plugin.Names())
	}
	if path, found := plugin.Find("x/../snipe-provider-both"); found {
		t.Errorf("found %s", path)
	}
}
