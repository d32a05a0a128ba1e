//go:build unix && !linux

package reaper

// adoptOrphans is possible only on Linux.
func adoptOrphans() {}
