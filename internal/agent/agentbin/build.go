package agentbin

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// fingerprint tells one version of the source from another.
func fingerprint(source fs.FS) string {
	hash := sha256.New()
	// Embedded files can always be read.
	_ = fs.WalkDir(source, ".", func(name string, _ fs.DirEntry, _ error) error {
		data, _ := fs.ReadFile(source, name)
		fmt.Fprintf(hash, "%q %d %s", name, len(data), data)
		return nil
	})
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

// builtPath is where the cache keeps the agent that was built for a platform.
func (f *Finder) builtPath(target Platform) string {
	name := fmt.Sprintf("built-%s-%s-%s", f.sourceSum, filepath.Base(target.OS), filepath.Base(target.Arch))
	if target.Glibc > 0 {
		name += fmt.Sprint("-glibc2.", target.Glibc)
	}
	return filepath.Join(f.CacheDir, name)
}

// buildStatic returns an agent that needs no library on the machine. The user's Go toolchain builds it the first time.
func (f *Finder) buildStatic(ctx context.Context, machine Platform) (string, error) {
	target := Platform{OS: machine.OS, Arch: machine.Arch}
	path := f.builtPath(target)
	return path, produce(path, func(to string) error {
		f.Building(msg.BuildingAgent.With("platform", target))
		return f.build(ctx, target, to, "CGO_ENABLED=0", "GOAMD64=v1", "GOFLAGS=-trimpath")
	})
}

// buildAhead gets a static agent ready. If that fails, [Finder.For] reports it once a machine needs one.
func (f *Finder) buildAhead(ctx context.Context, machine Platform) {
	path, err := f.buildStatic(ctx, machine)
	if err == nil {
		f.warm(path)
	}
}

// buildSmall builds an agent to send in place of this program. Nothing waits for it, and it may fail.
// It has the settings of `go install`, so that Go's cache has most of it, and it downloads nothing.
func (f *Finder) buildSmall(ctx context.Context) {
	target, cgo := f.likeItself(), "CGO_ENABLED=0"
	if target.Glibc > 0 {
		cgo = "CGO_ENABLED=1"
	}
	path := f.builtPath(target)
	err := produce(path, func(to string) error { return f.build(ctx, target, to, cgo, "GOPROXY=off") })
	if err == nil {
		f.warm(path)
	}
}

func (f *Finder) build(ctx context.Context, target Platform, to string, settings ...string) error {
	to, err := filepath.Abs(to)
	if err != nil {
		return err
	}
	// The source is unpacked in one place, so that the next build clears what a killed one has left.
	dir := to + ".source"
	defer os.RemoveAll(dir)
	err = errors.Join(os.RemoveAll(dir), os.CopyFS(dir, f.Source))
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", to, "./cmd/snipe-agent")
	cmd.Dir, cmd.SysProcAttr = dir, proc.NewSession()
	cmd.Env = slices.Concat(os.Environ(), []string{"GOOS=" + target.OS, "GOARCH=" + target.Arch, "GOWORK=off"}, settings)
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %.500s", err, strings.TrimSpace(string(output)))
	}
	return nil
}
