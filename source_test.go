package snipe

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/agent/agentbin"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Someone on Windows or macOS who has run `go install` has no executable that a GPU machine can run.
func TestASmallAgentIsBuiltFromTheEmbeddedSource(t *testing.T) {
	const maxCompressed = 8_000_000
	t.Setenv("GOPROXY", "off")
	dir := t.TempDir()
	finder := &agentbin.Finder{Self: filepath.Join(dir, "snipe.exe"), Source: Source(), CacheDir: dir, Building: func(*msg.Message) {}}
	if err := finder.PrepareFor(t.Context(), "amd64"); err != nil {
		t.Fatal(err)
	}
	built, _ := filepath.Glob(filepath.Join(dir, "built-*-linux-amd64"))
	compressed, _ := filepath.Glob(filepath.Join(dir, "agent-*.gz"))
	if len(built) != 1 || len(compressed) != 1 {
		t.Fatalf("built %v, compressed %v", built, compressed)
	}

	info, err := os.Stat(compressed[0])
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%.1f MB compressed", float64(info.Size())/1e6)
	if info.Size() > maxCompressed {
		t.Errorf("the agent has grown to %d bytes, all of which are sent while a machine bills", info.Size())
	}
	program, err := elf.Open(built[0])
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	if libraries, _ := program.ImportedLibraries(); len(libraries) > 0 {
		t.Errorf("it needs %v", libraries)
	}
	if runtime.GOOS+"/"+runtime.GOARCH == "linux/amd64" {
		reply, err := exec.CommandContext(t.Context(), built[0], protocol.Call{Verb: protocol.VerbHello, Root: dir}.Argv()...).CombinedOutput()
		if err != nil || !strings.Contains(string(reply), `"hostname"`) {
			t.Errorf("it answers %s, %v", reply, err)
		}
	}
}
