package agentbin

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// built returns a static agent for the machine, building it with the user's Go toolchain the first time.
func (f *Finder) built(ctx context.Context, machine Platform) (string, error) {
	hash := sha256.New()
	err := fs.WalkDir(f.Source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(f.Source, name)
		fmt.Fprintf(hash, "%q %d %s", name, len(data), data)
		return err
	})
	if err != nil {
		return "", err
	}
	path, err := filepath.Abs(filepath.Join(f.CacheDir, fmt.Sprintf("built-%x-%s-%s", hash.Sum(nil)[:8], filepath.Base(machine.OS), filepath.Base(machine.Arch))))
	if err != nil {
		return "", err
	}
	return path, produce(path, func(to string) error { return f.build(ctx, machine, to) })
}

func (f *Finder) build(ctx context.Context, machine Platform, to string) error {
	dir, err := os.MkdirTemp("", "snipe-agent-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, f.Source); err != nil {
		return err
	}
	f.Building(msg.BuildingAgent.With("platform", Platform{OS: machine.OS, Arch: machine.Arch}))
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", to, "./cmd/snipe")
	cmd.Dir, cmd.SysProcAttr = dir, proc.NewSession()
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+machine.OS, "GOARCH="+machine.Arch, "GOAMD64=v1", "GOWORK=off", "GOFLAGS=")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %.500s", err, strings.TrimSpace(string(output)))
	}
	return nil
}
