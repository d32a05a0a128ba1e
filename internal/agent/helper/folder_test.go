package helper

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
)

func TestANewerSnipesFolderIsLeftAlone(t *testing.T) {
	root := t.TempDir()
	f := protocol.FolderOf(root, "run-1")
	if err := f.LayOut(protocol.Spec{Protocol: protocol.Version}); err != nil {
		t.Fatal(err)
	}
	ask := func(request protocol.Request) error {
		return Main(t.Context(), host.System{}, protocol.Call{Verb: protocol.VerbAsk, Root: root, Folder: "run-1", Request: request}.Args(), nil, io.Discard, io.Discard)
	}
	if err := ask(protocol.Go); err != nil || !protocol.Exists(f.Path(protocol.ProtocolFile)) {
		t.Fatalf("its own folder: %v", err)
	}
	if err := os.WriteFile(f.Path(protocol.ProtocolFile), []byte("99"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := ask(protocol.Stop); err == nil || !strings.Contains(err.Error(), "newer snipe") || f.Asked(protocol.Stop) {
		t.Errorf("got %v", err)
	}
}
