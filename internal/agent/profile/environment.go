package profile

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Environment is a process's variables, by name.
type Environment map[string]string

// Parse reads NAME=VALUE entries. Of two with one name, the later wins.
func Parse(entries []string) Environment {
	env := Environment{}
	for _, entry := range entries {
		name, value, found := strings.Cut(entry, "=")
		if found && name != "" {
			env[name] = value
		}
	}
	return env
}

// Entries returns the variables as NAME=VALUE.
func (e Environment) Entries() []string {
	entries := make([]string, 0, len(e))
	for name, value := range e {
		entries = append(entries, name+"="+value)
	}
	slices.Sort(entries)
	return entries
}

var (
	// credential matches the names under which markets put their keys and passwords into a container.
	credential = regexp.MustCompile(`(?i)(key|token|secret|passw(or)?d)s?($|_)`)
	// ofOneProcess matches the variables that describe a process instead of its machine.
	ofOneProcess = regexp.MustCompile(`^(_|SHLVL|PWD|OLDPWD|TERM|HOME|SHELL)$`)
)

// ReadImage returns the [Image] of the container that this process runs in. rootDir is empty on a real machine.
func ReadImage(rootDir string) Environment {
	first, _ := os.ReadFile(filepath.Join(rootDir, "/proc/1/environ")) // on a virtual machine only root may be able to read it
	return Image(Parse(strings.Split(string(first), "\x00")))
}

// Image returns what a container's image sets up, given the variables of the container's first process.
// An SSH server does not pass these on to logins.
func Image(first Environment) Environment {
	image := maps.Clone(first)
	maps.DeleteFunc(image, func(name, _ string) bool { return credential.MatchString(name) || ofOneProcess.MatchString(name) })
	return image
}

var systemFolders = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}

// mergePath adds the folders of an image's PATH that a login's PATH lacks. They come after those that the profile
// has put first, and keep their place before or after the system's folders.
func mergePath(login, image string) string {
	isSystem := func(folder string) bool { return slices.Contains(systemFolders, folder) }
	folders := filepath.SplitList(login)
	at := slices.IndexFunc(folders, isSystem)
	if at < 0 {
		at = len(folders)
	}
	for _, folder := range filepath.SplitList(image) {
		if isSystem(folder) {
			at = len(folders)
		}
		if !slices.Contains(folders, folder) {
			folders = slices.Insert(folders, at, folder)
			at++
		}
	}
	return strings.Join(folders, ":")
}
