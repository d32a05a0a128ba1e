package sshhosts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
)

// userConfig is the path of the user's own ssh_config.
type userConfig string

const (
	includeComment = "# Added by `snipe ssh-config --install`. It must stay above every Host line."
	byteOrderMark  = "\uFEFF"
)

var beginsBlock = regexp.MustCompile(`(?i)^\s*(host|match)[\s=]`)

// read returns the file's lines with their ends, and what comes before the first.
func (c userConfig) read() (mark string, lines []string, err error) {
	data, err := os.ReadFile(string(c))
	text, marked := strings.CutPrefix(string(data), byteOrderMark)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	case strings.Contains(text, "\x00"):
		err = errors.New("it is not in UTF-8")
	case marked:
		mark = byteOrderMark
	}
	return mark, slices.Collect(strings.Lines(text)), err
}

// includes reports whether the line is there, and holds for all hosts. An editor may have put a Host above it.
func (c userConfig) includes(include string) bool {
	_, lines, _ := c.read() // one that cannot be read includes nothing
	at := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) == include })
	return at >= 0 && !slices.ContainsFunc(lines[:at], beginsBlock.MatchString)
}

// without returns the lines but for the Include and its comment.
func without(lines []string, include string) (kept []string) {
	for i, line := range lines {
		ownComment := strings.TrimSpace(line) == includeComment && i+1 < len(lines) && strings.TrimSpace(lines[i+1]) == include
		if !ownComment && strings.TrimSpace(line) != include {
			kept = append(kept, line)
		}
	}
	return kept
}

// add puts the line first, and returns the path of the backup if it has made one.
func (c userConfig) add(include string) (backup string, err error) {
	mark, lines, err := c.read()
	if err != nil || c.includes(include) {
		return "", err
	}
	end := "\n"
	if len(lines) > 0 && strings.HasSuffix(lines[0], "\r\n") {
		end = "\r\n"
	}
	return c.replace(mark+strings.Join(lines, ""), mark+includeComment+end+include+end+strings.Join(without(lines, include), ""))
}

// remove takes the line out, and reports whether it was there.
func (c userConfig) remove(include string) (found bool, err error) {
	mark, lines, err := c.read()
	kept := without(lines, include)
	if err != nil || len(kept) == len(lines) {
		return false, err
	}
	_, err = c.replace(mark+strings.Join(lines, ""), mark+strings.Join(kept, ""))
	return true, err
}

// replace makes a backup and then writes in place, which keeps a link, the owner and the permissions that ssh insists on.
func (c userConfig) replace(old, text string) (backup string, err error) {
	if err := os.MkdirAll(filepath.Dir(string(c)), 0o700); err != nil {
		return "", err
	}
	if old != "" {
		if backup, err = c.backUp(old); err != nil {
			return "", err
		}
	}
	return backup, os.WriteFile(string(c), []byte(text), 0o600)
}

// backUp never replaces an earlier backup.
func (c userConfig) backUp(text string) (path string, err error) {
	for n := 1; ; n++ {
		path = fmt.Sprint(c, ".snipe-backup-", n)
		earlier, err := os.ReadFile(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return path, atomicfile.WriteSynced(path, []byte(text))
		case err != nil || string(earlier) == text:
			return path, err
		}
	}
}
