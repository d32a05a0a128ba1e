// Package transfer moves folders between machines as compressed tar streams.
package transfer

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/staging"
	"github.com/gpu-snipe/snipe/internal/textfile"
)

// The limits on a work directory. Data has none.
const (
	mostEntries = 200_000
	mostGiB     = 20
)

// Bundle is the list of what would be sent.
type Bundle struct {
	Files int
	Bytes int64
	// LeftOut names what was ignored; a folder ends in a slash and stands for all in it.
	LeftOut []string

	dir     string
	names   []string
	limited bool
	single  bool // one file that was named itself, so a link to it is followed
}

// Single reports whether the bundle is one file that was named itself.
func (b *Bundle) Single() bool { return b.single }

// All lists a folder's content, or a single file under its own name.
func All(path string) (*Bundle, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return &Bundle{Files: 1, Bytes: info.Size(), dir: filepath.Dir(path), names: []string{filepath.Base(path)}, single: true}, nil
	}
	b := &Bundle{dir: path}
	return b, b.scan(nil, nil, nil)
}

// Workdir lists a folder without .git, the given paths, and what its .gitignore and
// .snipeignore files exclude. .snipeignore is read last, so its ! lines can take a file back.
func Workdir(dir string, without ...string) (*Bundle, error) {
	patterns := []gitignore.Pattern{gitignore.ParsePattern(".git", nil)}
	for _, name := range without {
		patterns = append(patterns, gitignore.ParsePattern("/"+name, nil))
	}
	b := &Bundle{dir: dir, limited: true}
	return b, b.scan(nil, patterns, []string{".gitignore", ".snipeignore"})
}

func (b *Bundle) scan(at []string, patterns []gitignore.Pattern, ignoreFiles []string) error {
	dir := filepath.Join(b.dir, filepath.Join(at...))
	for _, name := range ignoreFiles {
		more, err := readPatterns(filepath.Join(dir, name), at)
		if err != nil {
			return err
		}
		patterns = append(slices.Clip(patterns), more...)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		parts := append(slices.Clip(at), entry.Name())
		name := strings.Join(parts, "/")
		sendable := entry.IsDir() || entry.Type().IsRegular() || entry.Type()&fs.ModeSymlink != 0
		switch {
		case entry.IsDir() && strings.HasPrefix(entry.Name(), staging.Prefix):
		case !sendable || gitignore.NewMatcher(patterns).Match(parts, entry.IsDir()):
			if entry.IsDir() {
				name += "/"
			}
			b.LeftOut = append(b.LeftOut, name)
		case entry.IsDir():
			b.names = append(b.names, name)
			err = b.scan(parts, patterns, ignoreFiles)
		default:
			err = b.addFile(name, entry)
		}
		if err != nil {
			return err
		} else if b.limited && (len(b.names) > mostEntries || b.Bytes > mostGiB<<30) {
			return msg.WorkdirTooLarge.With("path", b.dir, "files", mostEntries, "size", mostGiB)
		}
	}
	return nil
}

func (b *Bundle) addFile(name string, entry fs.DirEntry) error {
	b.names = append(b.names, name)
	b.Files++
	if !entry.Type().IsRegular() {
		return nil
	}
	// Opened now, so that an unreadable file is found before a machine is paid for.
	file, err := os.Open(filepath.Join(b.dir, name))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil {
		b.Bytes += info.Size()
	}
	return err
}

func readPatterns(path string, domain []string) ([]gitignore.Pattern, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var patterns []gitignore.Pattern
	for line := range strings.Lines(textfile.Decode(data)) {
		if line = strings.TrimSuffix(line, "\n"); strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "#") {
			patterns = append(patterns, gitignore.ParsePattern(line, domain))
		}
	}
	return patterns, err
}
