// Package joblog keeps a job's output within a bound. Of a long log it keeps the beginning and the end.
//
// An offset counts every byte that the job has written, so it stays valid when the middle is dropped.
// The log's own file has the beginning. Each later part is a file beside it, whose name ends in its offset:
//
//	job.log   job.log.67108864   job.log.100663296
package joblog

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Limit is the most that a log takes on a disk with room to spare.
const Limit = 256 << 20

// Log is the path of a log's first file. One that does not exist is empty.
type Log string

// part is one file of a log.
type part struct {
	path       string
	from, size int64
}

func (p part) end() int64 { return p.from + p.size }

func (l Log) partAt(offset int64) part {
	if offset == 0 {
		return part{path: string(l)}
	}
	return part{path: string(l) + "." + strconv.FormatInt(offset, 10), from: offset}
}

// parts lists the files in order. The first is always listed, even if it is empty.
func (l Log) parts() []part {
	all := []part{l.partAt(0)}
	entries, _ := os.ReadDir(filepath.Dir(string(l))) // a folder that cannot be read has no later parts
	for _, entry := range entries {
		digits, ours := strings.CutPrefix(entry.Name(), filepath.Base(string(l))+".")
		if from, err := strconv.ParseInt(digits, 10, 64); ours && err == nil && from > 0 {
			all = append(all, l.partAt(from))
		}
	}
	for i := range all {
		if info, err := os.Stat(all[i].path); err == nil { // a writer may just have dropped it
			all[i].size = info.Size()
		}
	}
	slices.SortFunc(all, func(a, b part) int { return cmp.Compare(a.from, b.from) })
	return all
}

// End returns the offset after the last byte.
func (l Log) End() int64 {
	all := l.parts()
	return all[len(all)-1].end()
}

// Last returns the file that grows. Watching its size is cheaper than asking for the End.
func (l Log) Last() string {
	all := l.parts()
	return all[len(all)-1].path
}

// Read passes what the log has between two offsets to visit, in order. Where a piece's offset
// is past the end of the piece before, the log was cut. visit must not keep the data.
func (l Log) Read(from, to int64, visit func(offset int64, data []byte) error) error {
	for _, p := range l.parts() {
		if first, last := max(from, p.from), min(to, p.end()); first < last {
			if err := p.read(first, last, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p part) read(from, to int64, visit func(int64, []byte) error) error {
	const chunk = 64 << 10
	file, err := os.Open(p.path)
	if errors.Is(err, fs.ErrNotExist) { // it has been dropped since it was listed
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	buffer := make([]byte, min(to-from, chunk))
	for from < to {
		n, err := file.ReadAt(buffer[:min(to-from, chunk)], from-p.from)
		if n == 0 && errors.Is(err, io.EOF) { // someone has truncated it
			return nil
		} else if n == 0 {
			return err
		}
		if err := visit(from, buffer[:n]); err != nil {
			return err
		}
		from += int64(n)
	}
	return nil
}

// Tail returns up to n bytes from the end, with no cut among them, and whether anything came before.
func (l Log) Tail(n int64) (data []byte, more bool, err error) {
	end := l.End()
	next := max(end-n, 0)
	err = l.Read(next, end, func(offset int64, piece []byte) error {
		if offset != next {
			data = nil
		}
		data, next = append(data, piece...), offset+int64(len(piece))
		return nil
	})
	return data, int64(len(data)) < end, err
}
