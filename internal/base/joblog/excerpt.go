package joblog

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"strconv"
)

// An excerpt is a zip archive with a log's beginning and end. Each member is named by its offset.
const excerptHead, excerptTail = 2 << 20, 14 << 20

// finalComment marks the excerpt of a job that has ended.
const finalComment = "final"

// Excerpt returns as much of the log as is worth keeping in a store.
func (l Log) Excerpt(final bool) ([]byte, error) {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	var member io.Writer
	var next int64
	add := func(offset int64, piece []byte) (err error) {
		if member == nil || offset != next {
			if member, err = archive.Create(strconv.FormatInt(offset, 10)); err != nil {
				return err
			}
		}
		next = offset + int64(len(piece))
		_, err = member.Write(piece)
		return err
	}
	end := l.End()
	err := errors.Join(l.Read(0, min(excerptHead, end), add), l.Read(max(excerptHead, end-excerptTail), end, add))
	if final {
		err = errors.Join(err, archive.SetComment(finalComment))
	}
	err = errors.Join(err, archive.Close())
	return data.Bytes(), err
}

// Absorb adds what an excerpt has beyond the log's end, and reports whether that is the end of the job's output.
func (w *Writer) Absorb(excerpt []byte) (final bool, err error) {
	archive, err := zip.NewReader(bytes.NewReader(excerpt), int64(len(excerpt)))
	if err != nil {
		return false, err
	}
	for _, member := range archive.File {
		if err := w.absorb(member); err != nil {
			return false, err
		}
	}
	return archive.Comment == finalComment, nil
}

func (w *Writer) absorb(member *zip.File) error {
	offset, err := strconv.ParseUint(member.Name, 10, 62)
	if err != nil {
		return err
	}
	content, err := member.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(io.NewOffsetWriter(w, int64(offset)), io.LimitReader(content, excerptHead+excerptTail))
	return err
}
