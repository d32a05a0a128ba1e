package snipe

import (
	"os"
	"os/exec"
	"testing"
)

// `task dist:check` builds it. This only asks whether a package or an embedded file is missing.
func TestTheEmbeddedSourceIsComplete(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, Source()); err != nil {
		t.Fatal(err)
	}
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-buildvcs=false", "./cmd/snipe")
	list.Dir, list.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOPROXY=off", "GOWORK=off")
	if out, err := list.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}
