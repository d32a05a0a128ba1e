package replica

import (
	"encoding/gob"
	"errors"
	"io"
	"io/fs"

	"github.com/klauspost/compress/gzip"

	"github.com/gpu-snipe/snipe/internal/base/transfer"
)

// The sender's half of an exchange is a request, and then parcels until one has no name. Both halves are gob, in gzip.

type request struct {
	// Source and Shared are as in [Copy].
	Source string
	Shared bool
	// The listing is the one with the digest Base, or else an empty one, with Changed and without Dropped. Digest is its own.
	Base, Digest digest
	Changed      Listing
	Dropped      []string
	// Ignored are files and folders that the source still has, and no longer sends. They are not deleted.
	Ignored []string
}

// parcel is followed by the file's content from Offset on.
type parcel struct {
	transfer.Entry
	Perm fs.FileMode
	// Offset is the length of the start that the receiver has offered, and Sum its digest.
	Offset int64
	Sum    digest
}

// need asks for a file. The receiver offers its first Have bytes, which are right if Sum is their digest at the source too.
type need struct {
	Name string
	Have int64
	Sum  digest
}

type reply struct {
	// UnknownBase is set if the receiver lacks the listing that the request builds on, and has done nothing.
	UnknownBase bool
	// Incomplete is set if a parcel was not taken: the receiver has tired of waiting for it, or no longer has the start that it offered.
	Incomplete bool
	Needs      []need
	Report     Report
}

// Report says what an update has done.
type Report struct {
	// Files and Bytes count what has travelled.
	Files int
	Bytes int64
	// Deleted are the files that have gone because the source's have.
	Deleted []string
	// Edited are the files that were changed only in the copy, and stay as they are.
	Edited []string
	// Displaced has, for each folder that was made for them, the files of the copy that were moved there to make way.
	Displaced map[string][]string
}

func (r reply) write(w io.Writer) error {
	compressed, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err != nil {
		return err
	}
	return errors.Join(gob.NewEncoder(compressed).Encode(r), compressed.Close())
}

func readReply(r io.Reader) (answer reply, err error) {
	compressed, err := gzip.NewReader(r)
	if err == nil {
		err = gob.NewDecoder(compressed).Decode(&answer)
	}
	return answer, err
}
