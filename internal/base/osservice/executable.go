package osservice

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// Executable returns a path at which this program will still be after a restart or an upgrade.
func Executable() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	// A package manager's link outlasts the versioned folder that it points into.
	if called, err := exec.LookPath(os.Args[0]); err == nil && sameFile(called, self) {
		if self, err = filepath.Abs(called); err != nil {
			return "", err
		}
	}
	if fleeting(self, os.TempDir()) {
		return "", msg.ServiceFleeting.With("file", self)
	}
	return self, nil
}

// goRunFolder matches where `go run` builds, and where it caches what it built.
var goRunFolder = regexp.MustCompile(`/(go-build\d+|[0-9a-f]{64}-d)/`)

func fleeting(path, tempDir string) bool {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if sameFile(dir, tempDir) {
			return true
		}
	}
	return goRunFolder.MatchString(filepath.ToSlash(path))
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
