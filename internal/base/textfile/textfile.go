// Package textfile reads the text files that people write, up to a limit on their size.
package textfile

import (
	"cmp"
	"errors"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// Read returns a file's bytes, and refuses one larger than maxBytes without reading the rest.
// Its errors leave it to the caller to name the file.
func Read(path string, maxBytes int) ([]byte, error) {
	data, err := Head(path, maxBytes+1)
	if len(data) > maxBytes {
		return nil, msg.FileTooLarge.With("most", maxBytes>>10)
	}
	return data, err
}

// Head returns up to n bytes from a file's start.
func Head(path string, n int) ([]byte, error) {
	var data []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, int64(n)))
	}
	return data, cmp.Or(errors.Unwrap(err), err)
}

// Decode reads UTF-8, or UTF-16 with a byte-order mark, and ends every line with \n. Other bytes are left for [Undecodable] to find.
func Decode(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // cannot fail: what is not UTF-16 after its mark becomes U+FFFD
	return strings.ReplaceAll(strings.ReplaceAll(string(text), "\r\n", "\n"), "\r", "\n")
}

// Undecodable reports whether decoded text was saved in another encoding, or is no text at all.
func Undecodable(text string) bool {
	return strings.ContainsRune(text, utf8.RuneError) || strings.ContainsRune(text, 0)
}

// Check refuses the first line that is undecodable even without its comment. Lines are numbered from 1.
func Check(text string, withoutComment func(number int, line string) string) error {
	number := 0
	for line := range strings.SplitSeq(text, "\n") {
		number++
		if Undecodable(line) && Undecodable(withoutComment(number, line)) {
			return msg.AtLine.With("line", number, "detail", msg.NotText.With())
		}
	}
	return nil
}
