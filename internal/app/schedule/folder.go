package schedule

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/statefile"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Folder keeps the added schedules, in a private file each: their jobs may hold secrets.
type Folder string

// FolderIn returns the folder in snipe's state folder.
func FolderIn(home string) Folder { return Folder(filepath.Join(home, "schedules")) }

const (
	suffix = ".json"
	format = 1
)

type stored struct {
	Version int `json:"version"`
	*Schedule
	Private job.Private `json:"private"`
}

func (f Folder) path(name string) string { return filepath.Join(string(f), name+suffix) }

// Has reports whether a schedule of that name was added.
func (f Folder) Has(name string) bool {
	_, err := os.Stat(f.path(name))
	return err == nil && job.ValidName(name)
}

// Add stores a settled schedule.
func (f Folder) Add(s *Schedule) error {
	return statefile.Write(f.path(s.Name), stored{format, s, s.Job.Private})
}

// Remove deletes a schedule that the folder has.
func (f Folder) Remove(name string) error {
	return errors.Join(os.Remove(f.path(name)), os.RemoveAll(f.pausePath(name)))
}

// List returns the schedules. One that is damaged, or a newer snipe's, is an error, and hides no other.
func (f Folder) List() (all []*Schedule, err error) {
	entries, err := os.ReadDir(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		name, ours := strings.CutSuffix(entry.Name(), suffix)
		if !ours {
			continue
		}
		if s, readErr := f.read(name); readErr == nil {
			all = append(all, s)
		} else if msg.NewerStateFile.Is(readErr) {
			err = readErr
		} else if !errors.Is(readErr, fs.ErrNotExist) {
			err = msg.BadFile.With("file", f.path(name), "detail", readErr)
		}
	}
	return all, err
}

func (f Folder) read(name string) (*Schedule, error) {
	file := stored{Schedule: &Schedule{}}
	if err := statefile.Read(f.path(name), format, &file); err != nil {
		return nil, err
	}
	file.Job.Private = file.Private
	return file.Schedule, file.Settle()
}

// Beside returns the folder's schedules and the configured ones, sorted by name. With an error it returns those that can run.
func (f Folder) Beside(configured []*Schedule) ([]*Schedule, error) {
	all := slices.Clone(configured)
	added, err := f.List()
	for _, s := range added {
		if at := slices.IndexFunc(configured, func(other *Schedule) bool { return other.Name == s.Name }); at >= 0 {
			err = msg.ScheduleTwice.With("name", s.Name, "file", configured[at].Config)
		} else {
			all = append(all, s)
		}
	}
	for i, s := range all {
		if pause := f.pauseOf(s.Name); pause != s.Pause {
			all[i] = new(*s)
			all[i].Pause = pause
		}
	}
	slices.SortFunc(all, func(a, b *Schedule) int { return cmp.Compare(a.Name, b.Name) })
	return all, err
}
