//go:build !linux && !darwin

package filestamp

import "io/fs"

// Of is always 0 here, where a file is known by its size and time alone.
func Of(fs.FileInfo) uint32 { return 0 }

// SameDisk is always true here.
func SameDisk(_, _ string) bool { return true }
