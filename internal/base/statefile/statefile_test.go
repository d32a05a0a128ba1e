package statefile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/msg"
)

type sample struct {
	Version int    `json:"version"`
	Token   string `json:"token"`
}

func TestOnlyItsOwnVersionIsRead(t *testing.T) {
	path, want, got := filepath.Join(t.TempDir(), "new", "sample.json"), sample{1, "hunter2"}, sample{}
	if err := Write(path, want); err != nil {
		t.Fatal(err)
	}
	if err := Read(path, 1, &got); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	for text, want := range map[string]*msg.Template{
		`{"token": ["hunter2"], "version": 2}`: msg.NewerStateFile,
		`{"token": ["hunter2"], "version": 1}`: msg.StateFileDamaged,
		`{"token": "hunter2"}`:                 msg.StateFileDamaged,
		`{"version": 1, "token": hunter2`:      msg.StateFileDamaged,
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := Read(path, 1, &got); !want.Is(err) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", text, err)
		}
	}
}
