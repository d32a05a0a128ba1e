// Package agentbin finds an executable of snipe that runs on a GPU machine. In order: one named
// by SNIPE_AGENT or shipped beside this one; this one; a static one built from the embedded source.
package agentbin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// oldestMachine is the oldest system in the images that markets offer: Ubuntu 18.04.
var oldestMachine = Platform{OS: "linux", Arch: "amd64", Glibc: 27}

// spareBuildDelay postpones a build that only an old image would need: most hunts end sooner.
const spareBuildDelay = time.Minute

// Finder finds agents. It is safe for concurrent use.
type Finder struct {
	// Named is the value of SNIPE_AGENT.
	Named string
	// Self is this executable.
	Self string
	// Source is this program's module.
	Source fs.FS
	// CacheDir keeps built and compressed agents.
	CacheDir string
	// Building is told when a build begins.
	Building func(*msg.Message)

	once      sync.Once
	paths     []string
	platforms []Platform
	err       error
	opened    sync.Map // path → func() (Binary, error)
}

// ready lists the executables that need no build, best first.
func (f *Finder) ready() (paths []string, platforms []Platform, err error) {
	f.once.Do(func() { f.paths, f.platforms, f.err = f.find() })
	return f.paths, f.platforms, f.err
}

func (f *Finder) find() (paths []string, platforms []Platform, err error) {
	if f.Named != "" {
		platform, err := inspect(f.Named)
		if err != nil {
			return nil, nil, msg.BadAgent.With("detail", err)
		}
		paths, platforms = append(paths, f.Named), append(platforms, platform)
	}
	beside := filepath.Join(filepath.Dir(f.Self), "snipe-agent-linux-")
	for _, path := range []string{beside + "amd64", beside + "arm64", f.Self} {
		if platform, err := inspect(path); err == nil {
			paths, platforms = append(paths, path), append(platforms, platform)
		} else if path == f.Self && runtime.GOOS != "linux" { // good for the sandbox
			paths, platforms = append(paths, path), append(platforms, Platform{OS: runtime.GOOS, Arch: runtime.GOARCH})
		}
	}
	return paths, platforms, nil
}

// Prepare checks that there will be an agent for a market's machine, and gets it ready
// in the background for as long as ctx lasts. It may return a warning.
func (f *Finder) Prepare(ctx context.Context) (warning *msg.Message, err error) {
	paths, platforms, err := f.ready()
	if err != nil {
		return nil, err
	}
	var best *Platform // the least demanding
	for i, platform := range platforms {
		if platform.OS != oldestMachine.OS || platform.Arch != oldestMachine.Arch {
			continue
		}
		if best == nil {
			go f.warm(paths[i])
		}
		if best == nil || platform.Glibc < best.Glibc {
			best = &platforms[i]
		}
	}

	_, noGo := exec.LookPath("go")
	switch {
	case best != nil && best.runsOn(oldestMachine):
	case noGo != nil && best == nil:
		return nil, msg.NoAgent.With()
	case noGo != nil:
		return msg.AgentNeedsGlibc.With("platform", *best), nil
	default:
		go func() {
			if best == nil || clock.Sleep(ctx, spareBuildDelay) == nil {
				if path, err := f.built(ctx, oldestMachine); err == nil { // else For reports it, if it matters
					f.warm(path)
				}
			}
		}()
	}
	return nil, nil
}

// PrepareFor returns once an agent is ready to send to any Linux machine with that processor.
// It does not work in the background: should the build fail, that must be known before a machine bills.
func (f *Finder) PrepareFor(ctx context.Context, arch string) error {
	machine := oldestMachine
	machine.Arch = arch
	var last error
	for binary, err := range f.For(ctx, machine) {
		if last = err; err == nil {
			f.warm(binary.path)
			return nil
		}
	}
	return last
}

// warm compresses an agent ahead of need.
func (f *Finder) warm(path string) {
	if binary, err := f.open(path); err == nil {
		if file, _, err := binary.Compressed(); err == nil {
			_ = file.Close()
		}
	}
}

// For yields the agents to try on a machine, best first, and why the others will not do.
func (f *Finder) For(ctx context.Context, machine Platform) iter.Seq2[Binary, error] {
	return func(yield func(Binary, error) bool) {
		paths, platforms, err := f.ready()
		if err != nil && !yield(Binary{}, err) {
			return
		}
		for i, path := range paths {
			binary, err := Binary{}, fmt.Errorf("%s is for %v", filepath.Base(path), platforms[i])
			if platforms[i].runsOn(machine) {
				binary, err = f.open(path)
			}
			if !yield(binary, err) {
				return
			}
		}
		if path, err := f.built(ctx, machine); err != nil {
			yield(Binary{}, errors.Join(errors.New("building one failed"), err))
		} else {
			yield(f.open(path))
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
