package transfer

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/gpu-snipe/snipe/internal/base/textfile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Workdir lists a folder without .git, the given paths, credentials, and what its .gitignore and
// .snipeignore files exclude. .snipeignore is read last, so its ! lines can take a file back.
func Workdir(dir string, secrets Secrets, without ...string) (*Bundle, error) {
	r := uploadRules{secrets: secrets.around(dir), ignores: true, ignored: []gitignore.Pattern{gitignore.ParsePattern(".git", nil)}, without: without}
	b := &Bundle{dir: dir}
	err := b.fill(r, limitEverything)
	if errors.Is(err, errTooLarge) {
		return nil, msg.WorkdirTooLarge.With("path", dir, "files", maxEntries, "size", maxGiB)
	}
	return b, b.orIncomplete(err)
}

// Data lists all of a folder but its credentials, or a single file under its own name.
// A file that is named itself is sent unless it holds snipe's own secrets.
func Data(path string, secrets Secrets) (*Bundle, error) {
	b, info, err := newBundle(path)
	if err != nil {
		return nil, err
	}
	if !b.single {
		return b, b.orIncomplete(b.fill(uploadRules{secrets: secrets.around(path)}, limitNothing))
	}
	secrets.Paths = realPaths(secrets.Paths)
	resolved, err := realPath(path)
	if err != nil {
		return nil, err
	}
	kind, err := secrets.classify(item{name: filepath.Base(path), path: resolved, info: info})
	if kind == ownSecret {
		return nil, msg.HoldsOwnSecret.With("path", path)
	}
	return b, err
}

// orIncomplete returns err, or else an error for the first thing that is missing. An upload is whole or is not begun.
func (b *Bundle) orIncomplete(err error) error {
	if err == nil && len(b.Missing) > 0 {
		return errors.New(b.Missing[0].String())
	}
	return err
}

// uploadRules are for what leaves the user's computer.
type uploadRules struct {
	secrets Secrets
	// ignores is set for a work directory. Of a data set's .snipeignore only the ! lines count.
	ignores bool
	ignored []gitignore.Pattern
	// wanted are the patterns of .snipeignore alone. Only these can take a credential back.
	wanted  []gitignore.Pattern
	without []string
}

func (r uploadRules) inside(folder item) (rules, error) {
	own, err := readPatterns(folder, ".snipeignore")
	r.wanted = slices.Concat(r.wanted, own)
	if err != nil || !r.ignores {
		return r, err
	}
	git, err := readPatterns(folder, ".gitignore")
	r.ignored = slices.Concat(r.ignored, git, own)
	return r, err
}

func (r uploadRules) admits(b *Bundle, it item) (bool, error) {
	parts, shown := strings.Split(it.name, "/"), it.name
	if it.info.IsDir() {
		shown += "/"
	}
	if slices.Contains(r.without, it.name) && !r.takenBack(parts, len(parts)-1) || gitignore.NewMatcher(r.ignored).Match(parts, it.info.IsDir()) {
		b.LeftOut = append(b.LeftOut, shown)
		return false, nil
	}
	switch kind, err := r.secrets.classify(it); {
	case err != nil:
		return false, err
	case kind == ownSecret:
		b.OwnSecrets = append(b.OwnSecrets, shown)
		return false, nil
	case kind == credential && !r.takenBack(parts, tellingPart(parts)):
		b.Credentials = append(b.Credentials, shown)
		return false, nil
	}
	return true, nil
}

// takenBack reports whether a ! line of .snipeignore means this very path. A line that would also match if
// the parts from that index on had other names, such as !*.json or the name of an enclosing folder, does not.
func (r uploadRules) takenBack(parts []string, from int) bool {
	renamed := slices.Concat(parts[:from], slices.Repeat([]string{"\x00"}, len(parts)-from))
	renamed[len(renamed)-1] += path.Ext("x" + strings.TrimPrefix(parts[len(parts)-1], "."))
	return slices.ContainsFunc(r.wanted, func(p gitignore.Pattern) bool {
		return p.Match(parts, true) == gitignore.Include && p.Match(renamed, true) != gitignore.Include
	})
}

func (uploadRules) needless(item) bool { return false }

// largestIgnoreFile has room for a line for each file of the largest work directory.
const largestIgnoreFile = 32 << 20

// readPatterns refuses a pattern that is undecodable: it would match nothing, and files that it was to keep at home would be sent.
func readPatterns(folder item, file string) ([]gitignore.Pattern, error) {
	file = filepath.Join(folder.path, file)
	data, err := textfile.Read(file, largestIgnoreFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	text := textfile.Decode(data)
	if err := cmp.Or(err, textfile.Check(text, func(_ int, line string) string { return patternIn(line) })); err != nil {
		return nil, msg.BadFile.With("file", file, "detail", err)
	}
	var domain []string
	if folder.name != "." {
		domain = strings.Split(folder.name, "/")
	}
	var patterns []gitignore.Pattern
	for line := range strings.SplitSeq(text, "\n") {
		if pattern := patternIn(line); pattern != "" {
			patterns = append(patterns, gitignore.ParsePattern(pattern, domain))
		}
	}
	return patterns, nil
}

// patternIn returns a line of an ignore file, or "" if it is blank or a comment.
func patternIn(line string) string {
	if strings.TrimSpace(line) == "" || strings.HasPrefix(line, "#") {
		return ""
	}
	return line
}
