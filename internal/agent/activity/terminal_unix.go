//go:build unix

package activity

import (
	"time"

	"golang.org/x/sys/unix"
)

// accessTime returns zero if the terminal has been closed.
func accessTime(terminal string) time.Time {
	var stat unix.Stat_t
	if unix.Stat(terminal, &stat) != nil {
		return time.Time{}
	}
	return time.Unix(stat.Atim.Unix())
}

// writeTo does not wait for a terminal that is paused, nor make it this process's own.
func writeTo(terminal, text string) {
	descriptor, err := unix.Open(terminal, unix.O_WRONLY|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	_, _ = unix.Write(descriptor, []byte(text))
	_ = unix.Close(descriptor)
}
