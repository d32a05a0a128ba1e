// Package home expands the ~ in a path on this computer.
package home

import (
	"os"
	"path/filepath"
	"strings"
)

// Expand replaces a leading ~ by the home folder, if that is known.
func Expand(path string) string {
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path)+"/", "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}
