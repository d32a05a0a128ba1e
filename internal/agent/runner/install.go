package runner

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent/install"
	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/filestamp"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// installer sees to it that the job's --install has run on this disk, or that what it builds has come from the store.
type installer struct {
	*worker
	// damaged is set if a cache in the store could not be read whole.
	damaged bool
}

// ensure returns the status of an install that has failed. changed is set if the machine's software may be other than at the login.
func (i *installer) ensure(life, ctx context.Context, shell jobshell.Shell) (status int, changed bool, err error) {
	wanted := i.wanted()
	if wanted.Text == "" || wanted.Check().Settled() {
		return 0, false, nil
	}
	unlock, err := wanted.Lock(ctx, func() { i.events.Notice(msg.AwaitingInstall.With()) })
	defer unlock()
	if err != nil {
		return 0, false, err
	}
	state, restored := wanted.Check(), false
	caches := state.CachesIn(i.store, i.image())
	if !state.Done {
		before, err := state.Begin()
		if err != nil {
			return 0, false, err
		}
		if restored = i.restore(ctx, caches, state.First); !restored {
			status, err = i.build(life, ctx, shell)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil || status != 0 {
			return status, true, err
		}
		if err := state.Succeeded(before); err != nil {
			return 0, true, err
		}
	}
	if !restored && !state.CachesSeenTo() {
		i.save(ctx, caches)
	}
	if ctx.Err() != nil {
		return 0, true, ctx.Err()
	}
	return 0, true, state.Settle()
}

func (i *installer) wanted() install.Install {
	wanted := install.Install{Text: i.spec.Install, Dir: i.spec.Dir, Home: i.Home, Root: i.folder.Root(), Caches: i.spec.Caches}
	if onServer := i.spec.Shared != nil && i.spec.Batch() == nil; onServer && !filestamp.SameDisk(wanted.Root, wanted.Dir) {
		wanted.Host = i.Hostname
	}
	return wanted
}

// image identifies the software that the machine came with. One whose image is not known is like no other.
func (i *installer) image() string {
	system, _ := os.ReadFile(filepath.Join(i.RootDir, "/etc/os-release")) // macOS has none
	image := cmp.Or(i.spec.Image, i.spec.Instance)
	if shared := i.spec.Shared; shared != nil {
		image = cmp.Or(shared.Container, shared.Account)
	}
	return image + "\n" + string(system)
}

// build runs the install as the setup of a job that does nothing.
func (i *installer) build(life, ctx context.Context, shell jobshell.Shell) (status int, err error) {
	i.events.Notice(msg.Installing.With())
	job := i.newJob(shell)
	job.Setup, job.Command, job.Started = i.spec.Install, []string{"true"}, func() {}
	job.Defaults = cacheVariables(i.Home, i.spec.CacheDir)
	// An install that left a step out in a rehearsal would be taken for done.
	job.Env = slices.DeleteFunc(i.environment(shell, ""), func(entry string) bool { return entry == protocol.RehearsalVariable })
	if i.spec.Shared != nil {
		cleanUp, err := i.sharedHost.fit(life, &job)
		if err != nil {
			return 0, err
		}
		defer cleanUp()
	}
	status, err = i.RunJob(ctx, job)
	if status != 0 && err == nil && ctx.Err() == nil {
		i.events.Notice(msg.InstallFailed.With())
	}
	return status, err
}

// restore reports whether all of the caches have come from the store. first is set if no install has been tried on this disk.
func (i *installer) restore(ctx context.Context, caches []*install.Cache, first bool) bool {
	found := make([]*install.Stored, len(caches))
	for at, cache := range caches {
		_, inJob := protocol.Below(i.spec.Dir, cache.Dir)
		imageOnly := first && i.spec.Fresh && !inJob && !protocol.OnSharedDisk(cache.Dir, i.spec.SharedDir)
		stored, err := cache.Find(ctx)
		if err != nil {
			i.cannotRestore(ctx, cache, err)
		}
		if found[at] = stored; stored == nil || !cache.Fits(stored, imageOnly) {
			return false
		}
	}
	for at, cache := range caches {
		if err := cache.Restore(ctx, found[at], i.progress(cache.Path, true)); err != nil {
			i.cannotRestore(ctx, cache, err)
			return false
		}
		i.events.Notice(msg.CacheRestored.With("path", cache.Path, "files", found[at].Files, "size", event.Bytes(found[at].Bytes)))
	}
	return len(caches) > 0
}

func (i *installer) cannotRestore(ctx context.Context, cache *install.Cache, cause error) {
	_, i.damaged = errors.AsType[*checkpoint.Damage](cause)
	if ctx.Err() == nil {
		i.events.Warn(msg.CacheNotRestored.With("path", cache.Path, "detail", cause))
	}
}

// save stores the caches that the store lacks, before the job can change them. A failure costs only a later machine's time.
func (i *installer) save(ctx context.Context, caches []*install.Cache) {
	for _, cache := range caches {
		if stored, _ := cache.Find(ctx); stored != nil && !i.damaged {
			continue
		}
		var saved checkpoint.Saved
		err := i.proveStore(ctx)
		if err == nil {
			saved, err = cache.Save(ctx, i.Now(), i.damaged, i.progress(cache.Path, false))
		}
		if err == nil {
			i.events.Notice(msg.CacheSaved.With("path", cache.Path, "store", i.spec.StoreName, "size", event.Bytes(saved.Manifest.Bytes), "sent", event.Bytes(saved.Sent)))
		} else if ctx.Err() == nil {
			i.events.Warn(msg.CacheNotSaved.With("path", cache.Path, "detail", err))
		}
	}
}
