package joblog

import "os"

// Writer adds to a log. A log has one at a time.
type Writer struct {
	log   Log
	limit int64
	parts []part
	file  *os.File // the last part's, or nil
}

// NewWriter returns a writer that keeps the log's files within limit bytes: a quarter for the beginning, and the rest for the end.
func (l Log) NewWriter(limit int64) *Writer { return &Writer{log: l, limit: limit, parts: l.parts()} }

func (w *Writer) last() *part { return &w.parts[len(w.parts)-1] }

// End returns the offset after the last byte.
func (w *Writer) End() int64 { return w.last().end() }

// WriteAt writes the job's output at that offset. It skips what the log has already, and an offset past its end makes a cut.
func (w *Writer) WriteAt(data []byte, offset int64) (n int, err error) {
	n = int(min(max(w.End()-offset, 0), int64(len(data))))
	for n < len(data) {
		at := offset + int64(n)
		if err := w.prepare(at); err != nil {
			return n, err
		}
		written, err := w.file.Write(data[n:][:min(int64(len(data)-n), w.room())])
		w.last().size += int64(written)
		n += written
		if err != nil {
			return n, err
		}
	}
	return n, nil
}

// room is how much more the last part takes.
func (w *Writer) room() int64 {
	if len(w.parts) == 1 {
		return w.limit/4 - w.last().size
	}
	return w.limit/8 - w.last().size
}

// prepare opens the part that is to have the byte at that offset.
func (w *Writer) prepare(offset int64) (err error) {
	const flags = os.O_CREATE | os.O_WRONLY | os.O_APPEND
	if offset == w.End() && w.room() > 0 {
		if w.file == nil {
			w.file, err = os.OpenFile(w.last().path, flags, 0o600)
		}
		return err
	}
	next := w.log.partAt(offset)
	file, err := os.OpenFile(next.path, flags, 0o600)
	if err != nil {
		return err
	}
	_ = w.Close() // each write was checked
	// A full disk takes new files and no bytes, so each later write would leave an empty part.
	if len(w.parts) > 1 && w.last().size == 0 {
		_ = os.Remove(w.last().path) // an empty part does no harm
		w.parts = w.parts[:len(w.parts)-1]
	}
	w.parts, w.file = append(w.parts, next), file
	for w.size()+w.room() > w.limit && w.DropOldest() {
		continue
	}
	return nil
}

func (w *Writer) size() (total int64) {
	for _, p := range w.parts {
		total += p.size
	}
	return total
}

// DropOldest makes room by deleting the oldest part between the first and the last. It reports whether there was one.
func (w *Writer) DropOldest() bool {
	if len(w.parts) < 3 {
		return false
	}
	_ = os.Remove(w.parts[1].path) // if that fails, the log is only larger than it should be
	w.parts = append(w.parts[:1], w.parts[2:]...)
	return true
}

// Close closes the open file. A later write opens it again.
func (w *Writer) Close() error {
	if w.file == nil {
		return nil
	}
	file := w.file
	w.file = nil
	return file.Close()
}
