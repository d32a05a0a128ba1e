package metrics

import (
	"bytes"
	"encoding/csv"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
)

// table is Lightning's metrics.csv or Ultralytics' results.csv. It is read whole each time, because Lightning rewrites it when a column is added.
type table struct{}

func (table) read(r *Reader, f *os.File) {
	rows := csv.NewReader(wholeLines(f))
	rows.FieldsPerRecord = -1
	header, err := rows.Read()
	stepAt := -1
	for i := range header {
		header[i] = strings.TrimSpace(header[i]) // older versions of Ultralytics pad every cell
		if counterRank(header[i]) > 0 && (stepAt < 0 || counterRank(header[i]) > counterRank(header[stepAt])) {
			stepAt = i
		}
	}
	rows.ReuseRecord, header = true, slices.Clone(header)
	for err == nil && stepAt >= 0 {
		var row []string
		if row, err = rows.Read(); err == nil && len(row) == len(header) {
			r.addRow(header, row, stepAt)
		}
	}
}

func (r *Reader) addRow(header, row []string, stepAt int) {
	step, err := strconv.ParseFloat(strings.TrimSpace(row[stepAt]), 64)
	for i, cell := range row {
		if cell = strings.TrimSpace(cell); err != nil || cell == "" || counterRank(header[i]) > 0 || header[i] == "time" {
			continue
		}
		if value, err := strconv.ParseFloat(cell, 64); err == nil {
			r.add(header[i], step, value)
		}
	}
}

// wholeLines returns a file without a last line that is still being written. It returns nothing if the file's end has no line break at all.
func wholeLines(f *os.File) io.Reader {
	size, _ := f.Seek(0, io.SeekEnd)
	tail := make([]byte, min(size, longestLine))
	_, _ = f.ReadAt(tail, size-int64(len(tail))) // what is not read has no line break
	last := bytes.LastIndexByte(tail, '\n')
	if last < 0 {
		return strings.NewReader("")
	}
	return io.NewSectionReader(f, 0, size-int64(len(tail)-last-1))
}
