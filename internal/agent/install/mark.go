package install

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/staging"
)

// mark records that an install has succeeded for a job folder. It is on the system disk, and so goes when the image's files do.
type mark struct {
	// Unfinished is set from the start of an install until its success. The rest is then the earlier one's.
	Unfinished bool   `json:"unfinished,omitempty"`
	Recipe     Recipe `json:"recipe"`
	// Outputs are the files that the install names because it makes them. They are no part of its recipe.
	Outputs []string `json:"outputs,omitempty"`
	// Folders are the environments that it has made in the job's folder, and its caches. It is not done without them.
	Folders []string `json:"folders,omitempty"`
	// Local is set if it has written in the job's folder, so that another folder needs it too.
	Local bool `json:"local,omitempty"`
	// Cached identifies the caches that have been seen to.
	Cached string `json:"cached,omitempty"`
}

func (in Install) marks() string    { return filepath.Join(in.Root, "installs", in.Host) }
func (in Install) markPath() string { return filepath.Join(in.marks(), shortDigest(in.Dir)+".json") }

// holds reports whether the install need not run for that recipe.
func (m mark) holds(now Recipe) bool {
	lacks := func(dir string) bool { return !protocol.Exists(dir) }
	return !m.Unfinished && m.Recipe.Text == now.Text && maps.Equal(m.Recipe.Files, now.without(m.Outputs).Files) && !slices.ContainsFunc(m.Folders, lacks)
}

func (r Recipe) without(names []string) Recipe {
	r.Files = maps.Clone(r.Files)
	for _, name := range names {
		delete(r.Files, name)
	}
	return r
}

// State is what a disk knows of an install.
type State struct {
	Install
	Recipe Recipe
	// Done is set if it need not run. First is set if no install has been tried on this disk.
	Done, First bool

	// last is the mark that holds, or else the folder's own. own is set if it is the folder's.
	last mark
	own  bool
}

// Check reads the install's files and the disk's marks.
func (in Install) Check() *State {
	s := &State{Install: in, Recipe: in.Recipe()}
	if s.own = protocol.ReadJSON(in.markPath(), &s.last) == nil; s.own {
		s.Done = s.last.holds(s.Recipe)
	} else {
		s.borrow()
	}
	if s.last.Recipe.Text != in.Text {
		s.last.Outputs = nil
	}
	s.Recipe = s.Recipe.without(s.last.Outputs)
	return s
}

// borrow counts the install as done if the last one on this disk, for another job folder, had the same recipe and wrote only outside that folder.
// Older installs do not count, because a later one may have undone them.
func (s *State) borrow() {
	items, _ := os.ReadDir(s.marks()) // there may be none
	var latest fs.FileInfo
	for _, item := range items {
		if info, err := item.Info(); err == nil && !info.IsDir() && (latest == nil || info.ModTime().After(latest.ModTime())) {
			latest = info
		}
	}
	var other mark
	if s.First = latest == nil; !s.First && protocol.ReadJSON(filepath.Join(s.marks(), latest.Name()), &other) == nil && !other.Local && other.holds(s.Recipe) {
		s.Done, s.last = true, other
	}
}

// Settled reports whether there is nothing at all to do or to record.
func (s *State) Settled() bool { return s.Done && s.own && s.CachesSeenTo() }

// CachesSeenTo reports whether the caches have been saved or restored since the install last ran, or that has been tried.
func (s *State) CachesSeenTo() bool {
	return len(s.Caches) == 0 || s.Done && s.last.Cached == shortDigest(s.Caches)
}

// Lock waits until no other job of this user installs on the disk. waiting is called if one does.
func (in Install) Lock(ctx context.Context, waiting func()) (unlock func(), err error) {
	lock := flock.New(filepath.Join(in.Root, "install.lock"))
	// A file system without locks gives an error, and the install goes ahead.
	if locked, err := lock.TryLock(); !locked && err == nil {
		waiting()
		_, _ = lock.TryLockContext(ctx, 200*time.Millisecond)
	}
	return func() { _ = lock.Close() }, ctx.Err()
}

// Begin marks the folder's install as unfinished, because one that fails may undo an earlier one. Pass its result to [State.Succeeded].
func (s *State) Begin() (Snapshot, error) {
	withdrawn := s.last
	withdrawn.Unfinished = true
	return s.snapshot(), s.write(withdrawn)
}

// Succeeded records that the install has run, or that its caches have been restored.
func (s *State) Succeeded(before Snapshot) error {
	after := s.snapshot()
	next := mark{Recipe: s.Recipe, Outputs: s.last.Outputs, Local: s.Recipe.Editable || after.unknown || !maps.Equal(before.times, after.times)}
	for name := range s.Install.Recipe().without(next.Outputs).Files {
		if _, named := s.Recipe.Files[name]; !named {
			next.Outputs = append(next.Outputs, name)
		}
	}
	for dir := range after.times {
		if _, old := before.times[dir]; !old && path.Dir(dir) == s.Dir && isEnvironment(dir) {
			next.Folders = append(next.Folders, dir)
		}
	}
	next.Folders = slices.Concat(next.Folders, s.last.Folders, s.cacheDirs())
	next.Folders = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(next.Folders))), func(dir string) bool { return !protocol.Exists(dir) })
	next.Local = next.Local || slices.ContainsFunc(next.Folders, func(dir string) bool { return strings.HasPrefix(dir, s.Dir+"/") })
	s.last, s.Done = next, true
	return s.write(next)
}

// Settle records that nothing is left to do for an install that is done.
func (s *State) Settle() error {
	s.last.Cached = shortDigest(s.Caches)
	return s.write(s.last)
}

func (s *State) write(m mark) error {
	return errors.Join(os.MkdirAll(s.marks(), 0o700), protocol.WriteJSON(s.markPath(), m))
}

// Snapshot shows whether files have been added to the job's folder, or removed.
type Snapshot struct {
	// times has each folder's. unknown is set if there are too many to go through.
	times   map[string]int64
	unknown bool
}

func (in Install) snapshot() Snapshot {
	const maxFolders = 5000
	shot := Snapshot{times: map[string]int64{}}
	// Breadth first, so that the top is always complete.
	for queue := []string{in.Dir}; len(queue) > 0; queue = queue[1:] {
		if shot.unknown = len(shot.times) > maxFolders; shot.unknown {
			break
		}
		dir := queue[0]
		if info, err := os.Stat(dir); err == nil {
			shot.times[dir] = info.ModTime().UnixNano()
		}
		if isEnvironment(dir) {
			continue
		}
		items, _ := os.ReadDir(dir) // the install cannot write there either
		for _, item := range items {
			if item.IsDir() && !strings.HasPrefix(item.Name(), staging.Prefix) {
				queue = append(queue, path.Join(dir, item.Name()))
			}
		}
	}
	return shot
}
