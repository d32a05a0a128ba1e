package schedule

import (
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/statefile"
)

// Pause keeps a schedule from firing. After it is lifted, only the times since Changed count.
type Pause struct {
	Paused  bool      `json:"paused"`
	Changed time.Time `json:"changed"`
}

type storedPause struct {
	Version int `json:"version"`
	Pause
}

func (f Folder) pausePath(name string) string { return filepath.Join(string(f), name+".pause") }

// SetPause pauses a schedule, or lifts that.
func (f Folder) SetPause(name string, pause Pause) error {
	return statefile.Write(f.pausePath(name), storedPause{format, pause})
}

// pauseOf takes a file that cannot be read for a pause, which spends nothing.
func (f Folder) pauseOf(name string) Pause {
	var file storedPause
	if err := statefile.Read(f.pausePath(name), format, &file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Pause{Paused: true}
	}
	return file.Pause
}
