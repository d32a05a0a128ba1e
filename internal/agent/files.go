package agent

import (
	"bufio"
	"context"
	"errors"
	"io"
	"path"
	"path/filepath"
	"strings"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
)

// Upload says where a bundle goes.
type Upload struct {
	// Path is relative to Base, the job's folder.
	Base, Path string
	// Keep are paths or globs, relative to Base. A file that is on the machine under one of them is not replaced.
	Keep []string
}

// Send unpacks a bundle on the machine.
func (c Client) Send(ctx context.Context, bundle *transfer.Bundle, to Upload, progress func(int64)) (transfer.Received, error) {
	r, w := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		err := bundle.Write(w, progress)
		packed <- err
		w.CloseWithError(err)
	}()
	var got transfer.Received
	err := c.run(ctx, protocol.Call{Verb: protocol.VerbUnpack, Base: to.Base, Path: to.Path, Keep: to.Keep, Bytes: bundle.Bytes}, r, &got)
	_ = r.Close()
	packErr := <-packed
	if packErr != nil && !errors.Is(packErr, io.ErrClosedPipe) {
		return got, &CallError{packErr.Error()}
	}
	return got, err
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
