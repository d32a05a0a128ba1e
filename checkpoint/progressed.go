package checkpoint

import (
	"slices"
	"strings"
)

// progressed reports whether after holds job state that before lacks. A file that was only touched, rewritten with
// the same bytes, renamed or copied is none. Nor is a log, or beside a model, a table, a picture or a tracker's notes.
func progressed(before, after []entry) bool {
	hasModel := slices.ContainsFunc(after, func(e entry) bool { return e.isModel() })
	var contents map[hash]bool
	for i := range after {
		e := &after[i]
		name := e.path()
		record := isJournal(name) || isPicture(name) || strings.Contains("/"+name, "/wandb/") && !e.isModel()
		if e.Type != typeFile || isLog(name) || hasModel && record {
			continue
		}
		old := find(before, name)
		if old != nil && old.Type == typeFile {
			if !e.sameContent(old) {
				return true
			}
			continue
		}
		if contents == nil {
			contents = contentsOf(before)
		}
		// A new empty file says all that it has to by its name, as a mark of finished work does.
		if e.Size == 0 || !contents[e.content()] {
			return true
		}
	}
	return false
}

func contentsOf(entries []entry) map[hash]bool {
	contents := map[hash]bool{}
	for i := range entries {
		contents[entries[i].content()] = true
	}
	return contents
}

// content identifies a file's bytes.
func (e *entry) content() hash {
	var hashes []byte
	for _, x := range e.Extents {
		hashes = append(hashes, x.Hash[:]...)
	}
	return hashOf(hashes)
}
