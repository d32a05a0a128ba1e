//go:build !linux && !darwin

package checkpoint

import "os"

// scratchFile returns nil: here a file is never copied before it is sent.
func scratchFile(string, int64) *os.File { return nil }
