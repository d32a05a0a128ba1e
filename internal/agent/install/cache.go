package install

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/staging"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Each --cache path is a series in the store, named for the image, the path and the install's text. Its generations are for
// different contents of the install's files, and share their pieces. In place of a command each has its recipe's digest, and where it was built.

// generations is how many stay in a series.
const generations = 5

// Cache is one --cache path, for one recipe.
type Cache struct {
	// Path is as the user gave it, and Dir absolute.
	Path, Dir string

	store        checkpoint.Store
	name, recipe string
	// holdsJob is set if it is no folder of the install's own.
	holdsJob bool
}

func (in Install) cacheDirs() (dirs []string) {
	for _, given := range in.Caches {
		dirs = append(dirs, protocol.Resolve(in.Home, in.Dir, given))
	}
	return dirs
}

// CachesIn returns the install's caches in a store. image identifies the software that the machine came with.
func (s *State) CachesIn(store checkpoint.Store, image string) (caches []*Cache) {
	tiedTo := ""
	if s.Recipe.Editable {
		tiedTo = s.Dir
	}
	for i, dir := range s.cacheDirs() {
		_, holdsJob := protocol.Below(dir, s.Dir)
		_, holdsAgent := protocol.Below(dir, s.Root)
		caches = append(caches, &Cache{
			Path: s.Caches[i], Dir: dir, store: store, holdsJob: holdsJob || holdsAgent,
			name: "cache." + shortDigest(image, runtime.GOARCH, s.Caches[i], s.Text), recipe: shortDigest(s.Recipe.Files, s.Home, tiedTo),
		})
	}
	return caches
}

// Stored is a cache in the store.
type Stored struct {
	*checkpoint.Manifest
	// builtAt is the path that its scripts know it by.
	builtAt string
}

// Find returns nil if the store does not have the cache.
func (c *Cache) Find(ctx context.Context) (*Stored, error) {
	matches := func(m *checkpoint.Manifest) bool { return m != nil && strings.HasPrefix(m.Command, c.recipe+" ") }
	m, err := checkpoint.Latest(ctx, c.store, c.name, "")
	if errors.Is(err, checkpoint.ErrNotFound) {
		return nil, nil // a missing cache is no error
	}
	if err == nil && !matches(m) {
		all, listErr := checkpoint.List(ctx, c.store, c.name)
		at := slices.IndexFunc(all, func(l checkpoint.Listed) bool { return matches(l.Manifest) })
		if at < 0 {
			return nil, listErr
		}
		m, err = checkpoint.Find(ctx, c.store, c.name, all[at].Generation)
	}
	if err != nil {
		return nil, err
	}
	return &Stored{m, strings.TrimPrefix(m.Command, c.recipe+" ")}, nil
}

// Fits reports whether a stored cache can be restored without disturbing anything. imageOnly is set if all that its folder has came with the image.
func (c *Cache) Fits(stored *Stored, imageOnly bool) bool {
	items, err := os.ReadDir(c.Dir)
	vacant := errors.Is(err, fs.ErrNotExist) || err == nil && (len(items) == 0 || imageOnly)
	return vacant && !c.holdsJob && (stored.builtAt == c.Dir || !protocol.Exists(stored.builtAt))
}

// Restore makes the folder what it was when it was saved. What it had besides is set aside in it.
func (c *Cache) Restore(ctx context.Context, stored *Stored, progress checkpoint.Progress) error {
	before, _ := os.ReadDir(c.Dir) // usually there is none
	restored, err := checkpoint.Restore(ctx, c.store, stored.Manifest, c.Dir, checkpoint.RestoreOptions{Progress: progress})
	if err != nil {
		_ = os.Remove(c.Dir) // remove the folder if it is empty, because some tools refuse to create an environment in an existing one
		return err
	}
	if len(before) > 0 {
		if err := c.setAsideTheRest(stored, restored.Aside); err != nil {
			return err
		}
	}
	if stored.builtAt == c.Dir {
		return nil
	}
	// An environment has its own path in its scripts, and each unnamed run has a new folder.
	if _, err := os.Readlink(stored.builtAt); err == nil {
		_ = os.Remove(stored.builtAt) // an old link is replaced; if it cannot be removed, making the new one fails
	}
	return errors.Join(os.MkdirAll(path.Dir(stored.builtAt), 0o755), os.Symlink(c.Dir, stored.builtAt))
}

// setAsideTheRest moves away what the install had removed, such as a package's older version.
func (c *Cache) setAsideTheRest(stored *Stored, aside string) error {
	saved := map[string]bool{".": true}
	for e := range stored.Entries() {
		saved[e.Path] = true
	}
	return fs.WalkDir(os.DirFS(c.Dir), ".", func(name string, item fs.DirEntry, err error) error {
		if err != nil || saved[name] {
			return err
		}
		if !strings.HasPrefix(item.Name(), staging.Prefix) {
			aside, err = staging.SetAside(c.Dir, filepath.FromSlash(name), aside)
		}
		if err == nil && item.IsDir() {
			return fs.SkipDir
		}
		return err
	})
}

// Save stores the folder, and returns how many bytes had to be sent. mend sends all of it, in case the store's pieces are damaged.
func (c *Cache) Save(ctx context.Context, now time.Time, mend bool, progress checkpoint.Progress) (checkpoint.Saved, error) {
	if info, err := os.Stat(c.Dir); err != nil || !info.IsDir() || c.holdsJob {
		return checkpoint.Saved{}, msg.CacheNotBuilt.With()
	}
	origin := checkpoint.Origin{Name: c.name, RunID: "install", Command: c.recipe + " " + c.Dir}
	writer, err := checkpoint.NewWriter(ctx, c.store, checkpoint.WriterOptions{Origin: origin, Keep: generations, Resend: mend})
	if err != nil {
		return checkpoint.Saved{}, err
	}
	saved, err := writer.Save(ctx, checkpoint.Source{Dir: c.Dir, AsIs: true, KeepLinks: true}, checkpoint.ByHand, now, progress)
	switch {
	case err != nil:
	case len(saved.LeftOut) > 0:
		err = protocol.NotSaved(saved.LeftOut)
	case saved.Manifest == nil:
		err = msg.CacheNotBuilt.With()
	}
	return saved, err
}
