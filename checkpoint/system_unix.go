//go:build linux || darwin

package checkpoint

import (
	"encoding/binary"
	"hash/crc32"
	"io/fs"
	"os"
	"syscall"

	"github.com/gpu-snipe/snipe/internal/base/staging"
)

// stampOf mixes a file's inode with the time at which that last changed, which no program can put back.
func stampOf(info fs.FileInfo) uint32 {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return 0
	}
	var both [16]byte
	binary.LittleEndian.PutUint64(both[:], stat.Ino)
	binary.LittleEndian.PutUint64(both[8:], uint64(changeTime(stat)))
	return crc32.ChecksumIEEE(both[:])
}

// scratchFile returns a file beside dir's that vanishes when it is closed, or nil if the job could come to miss the room.
func scratchFile(dir string, size int64) *os.File {
	const spare = 2 << 30
	var disk syscall.Statfs_t
	if syscall.Statfs(dir, &disk) != nil || float64(disk.Bavail)*float64(disk.Bsize) < float64(3*size+spare) {
		return nil
	}
	file, err := os.CreateTemp(dir, staging.Prefix+"copy-")
	if err != nil {
		return nil
	}
	_ = os.Remove(file.Name()) // best effort: saves skip every file with that prefix
	return file
}
