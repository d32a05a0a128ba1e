//go:build !windows

package staging

import "syscall"

const errCrossDevice = syscall.EXDEV
