package proc

import "syscall"

// NewSession detaches a child from this process's Ctrl-C.
func NewSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
