package protocol

import (
	"path/filepath"

	"github.com/gpu-snipe/snipe/internal/base/diskspace"
)

const (
	// ReserveSize is set aside on the disks of the folder and of the log. Half may be drawn while the job runs.
	// The rest is for recording its end, and for the next run.
	ReserveSize = 4 << 20
	reserveStep = 128 << 10
)

// Reserve is the room that is set aside in the folder.
func (f Folder) Reserve() diskspace.Reserve { return diskspace.Reserve(f.Path("reserve")) }

// LogReserve is the folder's own reserve, unless the log is on another disk.
func (f Folder) LogReserve() diskspace.Reserve {
	return diskspace.Reserve(filepath.Join(filepath.Dir(string(f.Log())), "reserve"))
}

// ReleaseReserves gives all of that room back.
func (f Folder) ReleaseReserves() {
	f.Reserve().Release()
	f.LogReserve().Release()
}

// DrawOn frees a little of a reserve, and reports whether it could.
func DrawOn(reserve diskspace.Reserve) bool { return reserve.Draw(reserveStep, ReserveSize/2) }
