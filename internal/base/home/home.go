// Package home expands the ~ in a path on this computer.
package home

import (
	"os"
	"path/filepath"
	"strings"
)

// Expand replaces a leading ~ by the home folder, if that is known. What follows it may have backslashes on any system.
func Expand(path string) string {
	if rest, ok := strings.CutPrefix(strings.ReplaceAll(path, `\`, "/")+"/", "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}
