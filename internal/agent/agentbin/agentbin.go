// Package agentbin finds an executable of the agent that runs on a GPU machine. In order:
//   - one that SNIPE_AGENT names, or that was shipped beside this program;
//   - one that has been built from the embedded source already;
//   - this program itself, which is two or three times as large;
//   - a static one that is built now.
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
	"slices"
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
	// Source is the agent's source.
	Source fs.FS
	// CacheDir keeps built and compressed agents.
	CacheDir string
	// Building is told when a build begins.
	Building func(*msg.Message)

	once      sync.Once
	installed []executable
	sourceSum string
	err       error
	opened    sync.Map // path → func() (Binary, error)
}

// executable is a file that can be the agent.
type executable struct {
	path  string
	needs Platform
}

// ready lists the executables that need no build, best first.
func (f *Finder) ready() ([]executable, error) {
	f.once.Do(func() {
		f.installed, f.err = f.findInstalled()
		f.sourceSum = fingerprint(f.Source)
	})
	if !f.hasOnlyItself() {
		return f.installed, f.err
	}
	small := f.likeItself()
	path := f.builtPath(small)
	if !exists(path) {
		return f.installed, nil
	}
	return append([]executable{{path, small}}, f.installed...), nil
}

func (f *Finder) findInstalled() (found []executable, err error) {
	if f.Named != "" {
		platform, err := inspect(f.Named)
		if err != nil {
			return nil, msg.BadAgent.With("detail", err)
		}
		found = append(found, executable{f.Named, platform})
	}
	beside := filepath.Join(filepath.Dir(f.Self), "snipe-agent-linux-")
	for _, path := range []string{beside + "amd64", beside + "arm64", f.Self} {
		platform, err := inspect(path)
		if err == nil {
			found = append(found, executable{path, platform})
		} else if path == f.Self && runtime.GOOS != "linux" { // the sandbox's machines can run it
			found = append(found, executable{path, Platform{OS: runtime.GOOS, Arch: runtime.GOARCH}})
		}
	}
	return found, nil
}

// hasOnlyItself reports whether this program would have to send all of itself, as after `go install` on Linux.
func (f *Finder) hasOnlyItself() bool {
	return len(f.installed) == 1 && f.installed[0].path == f.Self && f.installed[0].needs.OS == "linux"
}

// likeItself returns the platform that this executable needs, which an agent built with the same settings needs too.
func (f *Finder) likeItself() Platform { return f.installed[0].needs }

// Prepare checks that there will be an agent for a market's machine, and gets it ready
// in the background for as long as ctx lasts. It may return a warning.
func (f *Finder) Prepare(ctx context.Context) (warning *msg.Message, err error) {
	ready, err := f.ready()
	if err != nil {
		return nil, err
	}
	usable := slices.DeleteFunc(slices.Clone(ready), func(e executable) bool {
		return e.needs.OS != oldestMachine.OS || e.needs.Arch != oldestMachine.Arch
	})
	_, pollErr := exec.LookPath("go")
	hasGo := pollErr == nil
	if len(usable) == 0 {
		if !hasGo {
			return nil, msg.NoAgent.With()
		}
		go f.buildAhead(ctx, oldestMachine)
		return nil, nil
	}

	leastDemanding := slices.MinFunc(usable, func(a, b executable) int { return a.needs.Glibc - b.needs.Glibc }).needs
	runsEverywhere := leastDemanding.runsOn(oldestMachine)
	go func() {
		f.warm(usable[0].path)
		if hasGo && f.hasOnlyItself() {
			f.buildSmall(ctx)
		}
		if hasGo && !runsEverywhere && clock.Sleep(ctx, spareBuildDelay) == nil {
			f.buildAhead(ctx, oldestMachine)
		}
	}()
	if !hasGo && !runsEverywhere {
		return msg.AgentNeedsGlibc.With("platform", leastDemanding), nil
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
		if err == nil {
			f.warm(binary.path)
			return nil
		}
		last = err
	}
	return last
}

// warm compresses an agent ahead of need. If that fails, sending it reports why.
func (f *Finder) warm(path string) {
	binary, err := f.open(path)
	if err != nil {
		return
	}
	file, _, err := binary.Compressed()
	if err == nil {
		_ = file.Close()
	}
}

// For yields the agents to try on a machine, best first, and why the others will not do.
func (f *Finder) For(ctx context.Context, machine Platform) iter.Seq2[Binary, error] {
	return func(yield func(Binary, error) bool) {
		ready, err := f.ready()
		if err != nil && !yield(Binary{}, err) {
			return
		}
		for _, e := range ready {
			binary, err := Binary{}, fmt.Errorf("%s is for %v", filepath.Base(e.path), e.needs)
			if e.needs.runsOn(machine) {
				binary, err = f.open(e.path)
			}
			if !yield(binary, err) {
				return
			}
		}
		path, err := f.buildStatic(ctx, machine)
		if err != nil {
			yield(Binary{}, errors.Join(errors.New("building one failed"), err))
			return
		}
		yield(f.open(path))
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
