//go:build linux || darwin

package filestamp

import (
	"encoding/binary"
	"hash/crc32"
	"io/fs"
	"syscall"
)

// Of mixes a file's inode with the time at which that last changed, which no program can put back.
func Of(info fs.FileInfo) uint32 {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return 0
	}
	var both [16]byte
	binary.LittleEndian.PutUint64(both[:], stat.Ino)
	binary.LittleEndian.PutUint64(both[8:], uint64(changeTime(stat)))
	return crc32.ChecksumIEEE(both[:])
}

// SameDisk reports whether two paths are on one file system, or one of them does not exist.
func SameDisk(a, b string) bool {
	var first, second syscall.Stat_t
	return syscall.Stat(a, &first) != nil || syscall.Stat(b, &second) != nil || first.Dev == second.Dev
}
