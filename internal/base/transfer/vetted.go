package transfer

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
)

// Vetted remembers which files of one folder were found to hold no secret, so that only those that have changed are read again.
// A nil one remembers nothing.
type Vetted struct {
	path string
	// rules identifies what was looked for.
	rules [sha256.Size]byte
	// before are the files that earlier listings have cleared, and now those that this one has.
	before, now map[uint64]bool
	// read counts the files that had to be read.
	read int
}

// LoadVetted reads what [Vetted.Save] has left at that path, unless it was for other tokens or other rules.
func LoadVetted(path string, tokens []string) *Vetted {
	rules := fmt.Sprintln(slices.Sorted(slices.Values(tokens)), credentialFolders, credentialFiles, addressFiles, template, privateKey, urlWithLogin, otherConfig)
	v := &Vetted{path: path, rules: sha256.Sum256([]byte(rules)), before: map[uint64]bool{}, now: map[uint64]bool{}}
	data, _ := os.ReadFile(path) // without it, every file is read
	if len(data) < len(v.rules) || [sha256.Size]byte(data) != v.rules {
		return v
	}
	for rest := data[len(v.rules):]; len(rest) >= 8; rest = rest[8:] {
		v.before[binary.LittleEndian.Uint64(rest)] = true
	}
	return v
}

// Save keeps what the listing has found, unless that would spare the next one next to nothing.
func (v *Vetted) Save() error {
	const worthSaving = 20
	if v.read < worthSaving {
		return nil
	}
	data := slices.Clone(v.rules[:])
	for key := range maps.Keys(v.now) {
		data = binary.LittleEndian.AppendUint64(data, key)
	}
	if err := os.MkdirAll(filepath.Dir(v.path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(v.path, data)
}

// classify calls read to search a file for secrets, unless the same version of the file was found harmless before.
func (v *Vetted) classify(it item, read func(item) (secrecy, error)) (secrecy, error) {
	if v == nil {
		return read(it)
	}
	version := VersionOf(it.info)
	key := hashOf(it.name+"\x00"+it.path, version.Size, version.Modified, int64(version.Stamp), int64(version.Mode))
	if !v.before[key] {
		v.read++
		if kind, err := read(it); kind != harmless || err != nil {
			return kind, err
		}
	}
	v.now[key] = true
	return harmless, nil
}
