package schedule

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpu-snipe/snipe/internal/atomicfile"
	"github.com/gpu-snipe/snipe/internal/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Folder keeps the added schedules, in a private file each: their jobs may hold secrets.
type Folder string

// FolderIn returns the folder in snipe's state folder.
func FolderIn(home string) Folder { return Folder(filepath.Join(home, "schedules")) }

const suffix = ".v1.json"

type stored struct {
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
	data, err := json.Marshal(stored{s, s.Job.Private})
	if err = errors.Join(err, os.MkdirAll(string(f), 0o700)); err != nil {
		return err
	}
	return atomicfile.Write(f.path(s.Name), data)
}

// Remove deletes a schedule that the folder has.
func (f Folder) Remove(name string) error { return os.Remove(f.path(name)) }

// List returns the schedules. A damaged one is an error, and hides no other.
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
		} else if !errors.Is(readErr, fs.ErrNotExist) {
			err = msg.BadFile.With("file", f.path(name), "detail", readErr)
		}
	}
	return all, err
}

func (f Folder) read(name string) (*Schedule, error) {
	file := stored{Schedule: &Schedule{}}
	data, err := os.ReadFile(f.path(name))
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if err != nil {
		return nil, err
	}
	file.Job.Private = file.Private
	return file.Schedule, file.Settle()
}
