package agent

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"path"
	"path/filepath"
	"strings"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/replica"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
)

// Upload says where a bundle goes.
type Upload struct {
	// Path is relative to Base, the job's folder.
	Base, Path string
	// Keep are paths or globs, relative to Base. A file that is on the machine under one of them is not replaced.
	Keep []string
}

// Send unpacks a whole bundle on the machine. Files there with other content are set aside.
func (c Client) Send(ctx context.Context, bundle *transfer.Bundle, to Upload, progress func(int64)) (got transfer.Received, err error) {
	request := protocol.Call{Verb: protocol.VerbUnpack, Base: to.Base, Path: to.Path, Keep: to.Keep, Bytes: bundle.Bytes}
	err = piped(func(w io.Writer) error { return bundle.Write(w, progress) }, func(r io.Reader) error { return c.run(ctx, request, r, &got) })
	return got, err
}

// Update sends what the machine's copy of a bundle lacks, by the rules of package replica.
func (c Client) Update(ctx context.Context, update *replica.Update, to Upload) error {
	args := c.address(protocol.Call{Verb: protocol.VerbUpdate, Base: to.Base, Path: to.Path, Keep: to.Keep})
	err := update.Run(func(write func(io.Writer) error, answer io.Writer) error {
		return piped(write, func(r io.Reader) error { return c.Link.Call(ctx, args, r, answer) })
	})
	if errors.Is(err, replica.ErrNoProgress) {
		return &CallError{err.Error()}
	}
	return err
}

// piped gives call what write produces. A failure to produce it is permanent.
func piped(write func(io.Writer) error, call func(io.Reader) error) error {
	r, w := io.Pipe()
	written := make(chan error, 1)
	go func() {
		// The compressor writes in small pieces, each of which would be a packet.
		buffered := bufio.NewWriterSize(w, 32<<10)
		err := write(buffered)
		if err == nil {
			err = buffered.Flush()
		}
		written <- err
		w.CloseWithError(err)
	}()
	err := call(r)
	_ = r.Close()
	if writeErr := <-written; writeErr != nil && !errors.Is(writeErr, io.ErrClosedPipe) {
		return &CallError{writeErr.Error()}
	}
	return err
}

// Tidy reports, for each job folder in turn, its size and whether it holds anything unique. If remove is set, it removes those that are expendable.
// Without that, it works on a read-only link too.
func (c Client) Tidy(ctx context.Context, folders []protocol.JobFolder, remove bool) (reports []protocol.FolderReport, err error) {
	data, err := json.Marshal(folders)
	if err == nil {
		err = c.run(ctx, protocol.Call{Verb: protocol.VerbTidy, Peek: !remove}, bytes.NewReader(data), &reports)
	}
	return reports, err
}

// Download says what to bring home, and where to.
type Download struct {
	// Path is relative to Base, the job's folder. If it is Run's --output, only what that job wrote is brought.
	Run, Base, Path string
	// To is a folder on this computer. A single file goes into it, or takes its place if it has that name.
	To string
	// Edited reports whether the user has changed the file at that path on this computer, which then stays as it is.
	Edited func(path string) bool
}

// FolderFor returns the folder in which a single file of that name lands.
func (d Download) FolderFor(name string) string {
	if filepath.Base(d.To) == name {
		return filepath.Dir(d.To)
	}
	return d.To
}

// Fetch brings files home. If the machine has no such path, nothing is received.
func (c Client) Fetch(ctx context.Context, d Download) (got transfer.Received, err error) {
	err = c.stream(ctx, protocol.Call{Verb: protocol.VerbPack, Run: d.Run, Base: d.Base, Path: d.Path}, strings.NewReader(""), func(r io.Reader) error {
		buffered, dir := bufio.NewReader(r), d.To
		kind, err := buffered.ReadByte()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case kind == protocol.PackedFile:
			dir = d.FolderFor(path.Base(d.Path))
		}
		edited := func(name string) bool { return d.Edited(filepath.Join(dir, name)) }
		got, err = transfer.Receive(buffered, transfer.Landing{Dir: dir, Protect: edited, Confined: true})
		return err
	})
	return got, err
}
