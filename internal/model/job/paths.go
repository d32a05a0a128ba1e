package job

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/gpu-snipe/snipe/internal/base/home"
	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// LocalPath resolves a path on this computer against base, and a leading ~ against the home folder.
// Backslashes part its folders on any system, unless a file really has them in its name.
func LocalPath(base, path string) string {
	path = home.Expand(path)
	if !filepath.IsAbs(path) {
		path = filepath.Join(base, path)
	}
	if _, err := os.Lstat(path); err != nil {
		path = slashed(path)
	}
	return filepath.Clean(path)
}

func slashed(path string) string { return strings.ReplaceAll(path, `\`, "/") }

var (
	windowsRoot = regexp.MustCompile(`^([A-Za-z]:\\|\\\\)`)
	// slashedDrive is a drive only where no SRC:DEST may stand.
	slashedDrive = regexp.MustCompile(`^[A-Za-z]:/`)
)

// localPathIn is [LocalPath] for a path in a file, which may have been written on another computer.
func localPathIn(base, path string) (string, error) {
	if windowsRoot.MatchString(path) && !filepath.IsAbs(path) {
		return "", msg.ForeignPath.With()
	}
	return LocalPath(base, path), nil
}

// resolveKeyPath returns a key's value with its path, if it is one, as the flag would take it from anywhere.
func resolveKeyPath(key, value, base string) (string, error) {
	remote := slices.Contains([]string{"remote-dir", "checkpoint", "output", "done-file", "cache"}, key)
	switch {
	case value == "" || !remote && !slices.Contains([]string{"workdir", "script", "data", "tariff", "param-file"}, key):
		return value, nil
	case strings.ContainsFunc(value, unicode.IsControl): // as in "data\train"
		return "", msg.BackslashInQuotes.With()
	case remote && (windowsRoot.MatchString(value) || slashedDrive.MatchString(value)):
		return "", msg.PathIsRemote.With()
	case remote:
		return slashed(value), nil
	case key == "tariff" && slices.Contains(TariffNames(), units.Word(value)):
		return units.Word(value), nil
	case key == "data" && (!windowsRoot.MatchString(value) || filepath.IsAbs(value)):
		source, dest := SplitData(value)
		return LocalPath(base, source) + ":" + slashed(dest), nil
	}
	return localPathIn(base, value)
}

// LandingPlace returns where under base a path on the GPU machine is brought home to.
func LandingPlace(base, remote string) string {
	if !filepath.IsLocal(remote) || strings.HasPrefix(remote, "~") {
		remote = strings.Trim(path.Base(remote), ".")
	}
	if remote == "~" { // a folder of that name invites `rm -r ~`
		remote = "home"
	}
	return filepath.Join(base, remote)
}

// SplitData splits SRC[:DEST]. The colon of a Windows drive does not count.
func SplitData(entry string) (source, dest string) {
	volume := filepath.VolumeName(entry)
	source, dest, _ = strings.Cut(entry[len(volume):], ":")
	return volume + source, dest
}
