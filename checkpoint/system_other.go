//go:build !linux && !darwin

package checkpoint

import (
	"io/fs"
	"os"
)

// Here a file is known by its size and time alone, and is never copied before it is sent.

func stampOf(fs.FileInfo) uint32 { return 0 }

func scratchFile(string, int64) *os.File { return nil }
