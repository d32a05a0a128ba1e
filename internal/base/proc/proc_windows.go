package proc

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// NewSession detaches a child from this process's Ctrl-C.
func NewSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// Jobs and queues run on Unix only; what follows lets a Windows controller compile.

// Warning is never sent.
const Warning = syscall.SIGALRM

// NoFollow adds nothing.
const NoFollow = 0

// Owner is not known.
func Owner(fs.FileInfo) int { return -1 }

// Hidden is always false.
func Hidden(int) bool { return false }

// InForeground is always true.
func InForeground() bool { return true }

// ForegroundGroup is not known.
func ForegroundGroup(*os.File) int { return 0 }

// TryLock is not supported.
func TryLock(*os.File, bool) (bool, error) { return false, errors.ErrUnsupported }

// Continue is never sent.
const Continue = syscall.Signal(-1)
