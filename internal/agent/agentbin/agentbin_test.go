package agentbin

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// writeExecutable writes just the header of a static one.
func writeExecutable(t *testing.T, path string, machine elf.Machine) {
	t.Helper()
	header := elf.Header64{Type: uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1, Ehsize: 64}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	var file bytes.Buffer
	if err := binary.Write(&file, binary.LittleEndian, header); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, file.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAnotherProcessorNeedsItsOwnAgentOrGo(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	finder := func() *Finder {
		return &Finder{Self: filepath.Join(dir, "snipe"), Source: fstest.MapFS{}, CacheDir: filepath.Join(dir, "cache"), Building: func(*msg.Message) {}}
	}
	writeExecutable(t, filepath.Join(dir, "snipe"), elf.EM_X86_64)
	if err := finder().PrepareFor(t.Context(), "arm64"); err == nil {
		t.Error("an agent for amd64 was taken for one")
	}

	writeExecutable(t, filepath.Join(dir, "snipe-agent-linux-arm64"), elf.EM_AARCH64)
	err := finder().PrepareFor(t.Context(), "arm64")
	if ready, _ := filepath.Glob(filepath.Join(dir, "cache", "*.gz")); err != nil || len(ready) != 1 {
		t.Errorf("ready to send: %v, %v", ready, err)
	}
}

func TestASmallAgentIsSentOnceItHasBeenBuilt(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	finder := &Finder{Self: filepath.Join(dir, "snipe"), Source: fstest.MapFS{}, CacheDir: dir}
	writeExecutable(t, finder.Self, elf.EM_X86_64)
	first := func() string {
		for binary := range finder.For(t.Context(), oldestMachine) {
			return binary.path
		}
		return ""
	}
	if got := first(); got != finder.Self {
		t.Errorf("a machine has to wait for %q", got)
	}
	small := finder.builtPath(Platform{OS: "linux", Arch: "amd64"})
	writeExecutable(t, small, elf.EM_X86_64)
	if got := first(); got != small {
		t.Errorf("a machine is sent %q", got)
	}
}
