//go:build !linux && !darwin && !windows

package mount

// KindOf knows no file system of this platform.
func KindOf(string) Kind { return Unlocked }
