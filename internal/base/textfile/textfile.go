// Package textfile reads text however an editor or a spreadsheet saved it.
package textfile

import (
	"cmp"
	"errors"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/simplifiedchinese"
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

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// gbkUnit finds 2.5元 and 3小时 in GBK, whose bytes are valid UTF-8 too. No other word that snipe knows has such bytes.
var gbkUnit = regexp.MustCompile("[0-9] *(\xd4\xaa|\xd0\xa1\xca\xb1)")

// Decode reads UTF-8, UTF-16 with its byte-order mark, or else GBK, and ends every line with \n.
// What is none of them becomes U+FFFD.
func Decode(data []byte) string {
	unmarked := encoding.Nop
	if !utf8.Valid(data) || gbkUnit.Match(data) {
		unmarked = simplifiedchinese.GB18030 // what Chinese Windows calls ANSI
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(unmarked.NewDecoder()), data) // cannot fail: the decoders replace what they cannot read
	return lineEnds.Replace(string(text))
}
