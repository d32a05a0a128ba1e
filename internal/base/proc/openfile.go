package proc

import (
	"os"
	"path/filepath"
	"strconv"
)

// WithFileOpen returns another process of this user's that has a file open. It finds one only on Linux.
func WithFileOpen(path string) (pid int, found bool) {
	path, _ = filepath.Abs(path)
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return 0, false
	}
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*") // the pattern is valid
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		pid, _ = strconv.Atoi(filepath.Base(filepath.Dir(filepath.Dir(descriptor))))
		if target == path && pid != os.Getpid() {
			return pid, true
		}
	}
	return 0, false
}
