//go:build unix

package proc

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// NewSession detaches a child from this process's terminal and signals.
func NewSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// Warning is the signal with which a scheduler announces the end of a job's time.
const Warning = syscall.SIGUSR1

// Continue is the signal that lets a stopped process go on.
const Continue = syscall.SIGCONT

// Owner returns the user id that a file belongs to.
func Owner(info fs.FileInfo) int {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return int(stat.Uid)
	}
	return -1
}

// Hidden reports whether a process exists that this user may not look at.
func Hidden(pid int) bool { return errors.Is(syscall.Kill(pid, 0), syscall.EPERM) }

// InForeground reports whether Ctrl-C on the terminal reaches this process's group.
func InForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	return ForegroundGroup(terminal) == syscall.Getpgrp()
}

// ForegroundGroup returns the process group that reads from a terminal, or 0 if that is not known.
func ForegroundGroup(terminal *os.File) (group int) {
	raw, err := terminal.SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Control(func(descriptor uintptr) { group, _ = unix.IoctlGetInt(int(descriptor), unix.TIOCGPGRP) })
	return group
}

// TryLock takes a lock on an open file or folder, which lasts until it is closed.
// It needs no right to write, so it works between users.
func TryLock(file *os.File, exclusive bool) (bool, error) {
	how := unix.LOCK_SH
	if exclusive {
		how = unix.LOCK_EX
	}
	err := unix.Flock(int(file.Fd()), how|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

// NoFollow opens a file in a shared folder without following a link or waiting on a pipe.
const NoFollow = syscall.O_NOFOLLOW | syscall.O_NONBLOCK
