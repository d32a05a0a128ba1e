package reaper

import "golang.org/x/sys/unix"

func adoptOrphans() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // Best effort: if it fails, their status stays unknown.
}
