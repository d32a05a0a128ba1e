// Package home expands the ~ in a path.
package home

import (
	"os"
	"path/filepath"
	"strings"
)

// Expand replaces a leading ~ by the user's home folder, if that is known. What follows it may have backslashes on any system.
func Expand(path string) string {
	dir, err := os.UserHomeDir()
	rest, found := Cut(strings.ReplaceAll(path, `\`, "/"))
	if err != nil || !found {
		return path
	}
	return filepath.Join(dir, rest)
}

// Cut returns what follows "~/" in a path with slashes, and reports whether it is "~" or begins with "~/".
// It is for a caller that has a home folder of its own to put there.
func Cut(path string) (rest string, found bool) {
	if path == "~" {
		return "", true
	}
	return strings.CutPrefix(path, "~/")
}
