package mount

import "golang.org/x/sys/unix"

// KindOf returns the kind of the file system that has an existing folder, given by its absolute path.
func KindOf(dir string) Kind {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) == nil && stat.Flags&unix.MNT_LOCAL != 0 {
		return Local
	}
	return Unlocked
}
