//go:build unix

package diskspace

import "golang.org/x/sys/unix"

func free(path string) (int64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return 0, err
	}
	if stat.Blocks == 0 { // some network and user-space file systems tell nothing
		return 0, unix.ENOTSUP
	}
	return int64(stat.Bavail) * int64(stat.Bsize), nil //nolint:unconvert // the types differ between systems
}
