//go:build unix

package proc

import "syscall"

// NewSession detaches a child from this process's terminal and signals.
func NewSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
