package mount

import (
	"path/filepath"

	"golang.org/x/sys/windows"
)

// KindOf returns the kind of the file system that has an existing folder, given by its absolute path.
func KindOf(dir string) Kind {
	root, err := windows.UTF16PtrFromString(filepath.VolumeName(dir) + `\`)
	if err != nil || windows.GetDriveType(root) == windows.DRIVE_REMOTE {
		return Unlocked
	}
	return Local
}
