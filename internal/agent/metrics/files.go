package metrics

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// restFactor keeps searching and reading files to a small part of a core: each is followed by that many times its length of rest.
	restFactor = 400
	// A search leaves out what lies deeper than maxDepth, or in a folder of more than maxEntries, which is data. It ends after maxSearched entries.
	maxDepth, maxEntries, maxSearched = 8, 1000, 50_000
	maxFiles                          = 4096
)

// files are those of the job's that have metrics.
type files struct {
	known map[string]*file
	// nextSearch is monotonic.
	nextSearch time.Time
	// tagOwners says whose series each TensorBoard tag is.
	tagOwners map[string]tagOwner
	count     counter
}

type file struct {
	path   string
	format format
	// info is how it was when it was last read, and nextRead is monotonic.
	info     fs.FileInfo
	nextRead time.Time
}

// format reads one kind of file. It is called again whenever the file has changed. A file that is being written is read as far as it is whole.
type format interface {
	read(r *Reader, f *os.File)
}

// formatOf returns nil for a file that has no metrics.
func formatOf(name string) format {
	switch {
	case strings.Contains(name, "tfevents") && !strings.HasSuffix(name, ".profile-empty"):
		return &eventFile{}
	case name == "trainer_state.json":
		return trainerState{}
	case name == "metrics.csv", name == "results.csv":
		return table{}
	}
	return nil
}

// ReadFiles reads the files in those folders that have changed since the job began. Until the job has ended, it takes its time.
func (r *Reader) ReadFiles(dirs []string, ended bool) {
	if began := time.Now(); ended || !began.Before(r.files.nextSearch) {
		left := maxSearched
		for _, dir := range dirs {
			r.search(dir, 0, &left)
		}
		r.files.nextSearch = time.Now().Add(restFactor * time.Since(began))
	}
	var changed []*file
	for path, f := range r.files.known {
		switch info, err := os.Stat(path); {
		case err != nil:
			delete(r.files.known, path)
		case f.info != nil && info.Size() == f.info.Size() && info.ModTime().Equal(f.info.ModTime()):
		case ended || !time.Now().Before(f.nextRead):
			f.info, changed = info, append(changed, f)
		}
	}
	slices.SortFunc(changed, func(a, b *file) int {
		return cmp.Or(a.info.ModTime().Compare(b.info.ModTime()), cmp.Compare(a.path, b.path))
	})
	for _, f := range changed {
		r.readFile(f)
	}
}

func (r *Reader) readFile(f *file) {
	opened, err := os.Open(f.path)
	if err != nil {
		return
	}
	defer opened.Close()
	began := time.Now()
	f.format.read(r, opened)
	f.nextRead = time.Now().Add(restFactor * time.Since(began))
}

func (r *Reader) search(dir string, depth int, left *int) {
	opened, err := os.Open(dir)
	if err != nil {
		return
	}
	entries, _ := opened.ReadDir(maxEntries + 1) // as many as can be had
	_ = opened.Close()
	*left -= len(entries)
	isEnvironment := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "pyvenv.cfg" || e.Name() == "conda-meta" })
	descends := depth < maxDepth && (depth == 0 || len(entries) <= maxEntries && !isEnvironment)
	for _, entry := range entries {
		switch name := entry.Name(); {
		case entry.Type().IsRegular():
			r.consider(dir, entry)
		case entry.IsDir() && descends && *left > 0 && name[0] != '.' && name != "node_modules" && name != "__pycache__":
			r.search(filepath.Join(dir, name), depth+1, left)
		}
	}
}

// consider takes a file on, unless an earlier job has left it.
func (r *Reader) consider(dir string, entry fs.DirEntry) {
	const coarseClock = 20 * time.Millisecond // that of a file system may lag a little
	format := formatOf(entry.Name())
	if format == nil {
		return
	}
	path := filepath.Join(dir, entry.Name())
	info, err := entry.Info()
	if err != nil || r.files.known[path] != nil || info.ModTime().Before(r.Since.Add(-coarseClock)) {
		return
	}
	if r.files.known == nil {
		r.files.known, r.files.tagOwners = map[string]*file{}, map[string]tagOwner{}
	}
	if len(r.files.known) < maxFiles {
		r.files.known[path] = &file{path: path, format: format}
	}
}
