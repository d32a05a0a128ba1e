package agent

import (
	"io"
	"os"
	"strings"
	"testing"
)

func TestANewerSnipesFolderIsLeftAlone(t *testing.T) {
	root := t.TempDir()
	f := folderOf(root, "run-1")
	if err := f.layOut(Spec{Protocol: Protocol}); err != nil {
		t.Fatal(err)
	}
	ask := func(request Request) error {
		return Main(t.Context(), System{}, call{Verb: verbAsk, Root: root, Folder: "run-1", Request: request}.args(), nil, io.Discard, io.Discard)
	}
	if err := ask(Go); err != nil || !exists(f.protocol()) {
		t.Fatalf("its own folder: %v", err)
	}
	if err := os.WriteFile(f.protocol(), []byte("99"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := ask(Stop); err == nil || !strings.Contains(err.Error(), "newer snipe") || f.asked(Stop) {
		t.Errorf("got %v", err)
	}
}
