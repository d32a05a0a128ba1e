package plugin

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

const prefix = "snipe-provider-"

var nameSyntax = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`)

// folders returns the absolute folders of the PATH. A relative one could lead into a stranger's project.
func folders() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
}

// Find returns the absolute path of the executable snipe-provider-NAME, from the absolute folders of the PATH.
func Find(name string) (path string, ok bool) {
	if !nameSyntax.MatchString(name) {
		return "", false
	}
	for _, dir := range folders() {
		if path, err := exec.LookPath(filepath.Join(dir, prefix+name)); err == nil {
			return path, true
		}
	}
	return "", false
}

// Names lists the plug-ins that [Find] finds, sorted.
func Names() (names []string) {
	for _, dir := range folders() {
		entries, _ := os.ReadDir(dir) // a PATH often names folders that are not there
		for _, entry := range entries {
			name, ok := strings.CutPrefix(entry.Name(), prefix)
			if runtime.GOOS == "windows" {
				name = strings.TrimSuffix(name, filepath.Ext(name))
			}
			if ok {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		_, found := Find(name)
		return !found
	})
}
