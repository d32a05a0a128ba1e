package weights

import (
	"bufio"
	"encoding/binary"
	"io"
	"strings"
)

// legacyMagic begins what torch.save wrote before 1.6, and still writes on request: five pickles, of which the fourth is the
// object and the fifth lists its storages, and then for each of those a count of elements and the elements.
var legacyMagic = []byte("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19")

var elementSizes = map[string]int64{
	"Byte": 1, "Char": 1, "Bool": 1, "Untyped": 1, "QInt8": 1, "QUInt8": 1, "Half": 2, "BFloat16": 2, "Short": 2,
	"Float": 4, "Int": 4, "QInt32": 4, "Double": 8, "Long": 8, "ComplexFloat": 8, "ComplexDouble": 16,
}

func inspectLegacyTorch(file io.ReaderAt, size int64) Report {
	section := io.NewSectionReader(file, 0, size)
	walk := legacyWalk{Reader: bufio.NewReader(section), memo: map[string]int64{}, widths: map[string]int64{}}
	for range 5 {
		if walk.pickle() {
			continue
		} else if _, err := walk.Peek(1); err != nil {
			return torn("it is cut off")
		}
		return Report{}
	}
	read, _ := section.Seek(0, io.SeekCurrent) // cannot fail
	report, at := Report{Known: true}, read-int64(walk.Buffered())
	for _, key := range walk.numbers {
		var count [8]byte
		width := walk.widths[key]
		if width == 0 {
			return Report{}
		}
		n, _ := section.ReadAt(count[:], at)
		elements := binary.LittleEndian.Uint64(count[:])
		at += 8
		if n < len(count) || elements > uint64((size-at)/width) {
			return torn("it is cut off")
		}
		report.Tensors, at = append(report.Tensors, Span{at, int64(elements) * width}), at+int64(elements)*width
	}
	return report
}

// legacyWalk steps over pickles and learns the size of each storage's elements.
type legacyWalk struct {
	*bufio.Reader
	// memo has that size for the storage classes that a pickle has numbered, and widths for the storages.
	memo, widths map[string]int64
	// numbers are the last pickle's strings of digits.
	numbers []string
}

// pickle reports whether it came to a pickle's end.
func (w *legacyWalk) pickle() bool {
	var previous byte
	var width int64
	for w.numbers = nil; ; {
		op, err := w.ReadByte()
		if err != nil || op == opStop {
			return err == nil
		}
		slot, _ := w.Peek(fixedOps[op]) // skipArgument reports the same error
		number := string(slot)
		text, ok := skipArgument(w.Reader, op)
		switch {
		case !ok:
			return false
		case op == opGlobal:
			width = elementSizes[strings.TrimSuffix(text, "Storage")]
		case (op == opPut || op == opLongPut) && previous == opGlobal:
			w.memo[number] = width
		case (op == opGet || op == opLongGet) && w.memo[number] > 0:
			width = w.memo[number]
		case op == opMark:
			width = 0
		case isNumber(text):
			w.numbers = append(w.numbers, text)
			if width > 0 {
				w.widths[text] = width
			}
		}
		previous = op
	}
}
