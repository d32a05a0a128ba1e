package replica

import (
	"io/fs"
	"path/filepath"
	"strings"
)

// Sent is all that updates have put on a machine.
type Sent map[string][]*placed

// Sent reads all the records.
func (r Records) Sent() Sent {
	all := Sent{}
	for _, path := range r.list("") {
		one := load[record](path)
		for i, p := range one.Placed {
			if at := filepath.Join(one.Dir, p.Name); p.Own && r.owns(one) {
				all[at] = append(all[at], &one.Placed[i])
			}
		}
	}
	return all
}

// Has reports whether the file or link at a path is one that was sent and has not been changed, or a part of one that is on its way.
func (s Sent) Has(path string, info fs.FileInfo) bool {
	for _, p := range s[path] {
		if p.isAt(path, info) {
			return true
		}
	}
	return strings.Contains(filepath.ToSlash(path), "/"+partialPrefix)
}
