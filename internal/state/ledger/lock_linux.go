package ledger

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// lockRecord takes a record lock on a file of this host's own disk. To an NFS server its clients' flocks are record locks,
// which its own flocks do not exclude. It reports false only if another holds the lock.
func lockRecord(path string) (held *os.File, ok bool) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, true
	}
	err = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	return file, !errors.Is(err, unix.EAGAIN)
}

func recordIsLocked(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}
