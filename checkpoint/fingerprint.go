package checkpoint

import (
	"crypto/sha256"
	"fmt"
)

// Fingerprint changes when a file of the source is written, added or removed, unless it is a log. It reads no file's content.
func Fingerprint(source Source) (string, error) {
	found, err := source.scan()
	if err != nil {
		return "", err
	}
	var listing []byte
	for _, e := range found.entries {
		if e.Type == typeFile && !isLog(e.path()) {
			listing = fmt.Appendln(listing, e.path(), e.Size, e.Modified)
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(listing)), nil
}
