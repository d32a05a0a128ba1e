package filecopy

import (
	"encoding/binary"
	"io"
)

// frame comes before each piece of a bundle. Done is how many bytes of its files have been read, which the compressed pieces do not tell.
type frame struct {
	Done int64
	Size uint32
}

type frameWriter struct {
	w    io.Writer
	done int64
}

func (f *frameWriter) Write(p []byte) (int, error) {
	head, _ := binary.Append(nil, binary.BigEndian, frame{f.done, uint32(len(p))}) // its size is fixed
	if _, err := f.w.Write(append(head, p...)); err != nil {
		return 0, err
	}
	return len(p), nil
}

type frameReader struct {
	r        io.Reader
	progress func(done int64)
	// left is what remains of the present piece.
	left int
}

func (f *frameReader) Read(p []byte) (int, error) {
	for f.left == 0 {
		var next frame
		if err := binary.Read(f.r, binary.BigEndian, &next); err != nil {
			return 0, err
		}
		f.left = int(next.Size)
		f.progress(next.Done)
	}
	n, err := f.r.Read(p[:min(len(p), f.left)])
	f.left -= n
	return n, err
}
