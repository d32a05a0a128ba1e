package runner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/model/event"
)

func (a *attempt) openStore() (err error) {
	if config := a.spec.Store; config != nil {
		config.Transport = a.Transport
		a.store, err = checkpoint.OpenStore(*config)
	}
	return err
}

func (a *attempt) closeStore() {
	if a.store != nil {
		_ = a.store.Close() // nothing is pending
	}
}

func (a *attempt) proveStore(ctx context.Context) error {
	// Made on the machine's own disk, the folder would pass for one that outlives it.
	if protocol.OnSharedDisk(a.storeDir(), a.spec.SharedDir) {
		if _, err := os.Stat(a.spec.SharedDir); err != nil {
			return fmt.Errorf("the shared disk is not mounted: %w", err)
		}
	}
	return checkpoint.Probe(ctx, a.store)
}

func (a *attempt) storeDir() string {
	if a.store == nil {
		return ""
	}
	return a.spec.Store.Dir()
}

// sourceAt returns what a user's path stands for on this machine now.
func (a *attempt) sourceAt(value string) checkpoint.Source {
	source := protocol.CheckpointSource(value)
	source.Dir = protocol.Resolve(a.Home, a.spec.Dir, source.Dir)
	if info, err := os.Stat(source.Dir); err == nil && !info.IsDir() && source.Pattern == "" {
		return checkpoint.Source{Dir: filepath.Dir(source.Dir), Pattern: filepath.Base(source.Dir)}
	}
	return source
}

// progress reports a transfer that the user is waiting for, unless it is quick.
func (a *attempt) progress(what string, down bool) checkpoint.Progress {
	last := time.Now()
	return func(done, total int64) {
		if time.Since(last) >= 2*time.Second {
			last = time.Now()
			a.events.Emit(&event.Progress{What: what, Down: down, Bytes: done, Total: total})
		}
	}
}
