package awake

import (
	"os"
	"path/filepath"
	"runtime"
)

// MaySleep reports whether this is a personal computer, which goes to sleep, and not a server. On Linux it goes by a battery, or by WSL.
func MaySleep() bool {
	batteries, _ := filepath.Glob("/sys/class/power_supply/BAT*") // the pattern is valid
	return runtime.GOOS != "linux" || len(batteries) > 0 || os.Getenv("WSL_DISTRO_NAME") != ""
}
