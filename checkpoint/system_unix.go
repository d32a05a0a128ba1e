//go:build linux || darwin

package checkpoint

import (
	"os"
	"syscall"

	"github.com/gpu-snipe/snipe/internal/base/staging"
)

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
