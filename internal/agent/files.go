package agent

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gpu-snipe/snipe/internal/base/diskspace"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/model/event"
)

// This file has both ends of moving files to the machine and back.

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
	err := c.run(ctx, call{Verb: verbUnpack, Base: to.Base, Path: to.Path, Keep: to.Keep, Bytes: bundle.Bytes}, r, &got)
	_ = r.Close()
	if packErr := <-packed; packErr != nil && !errors.Is(packErr, io.ErrClosedPipe) {
		return got, &CallError{packErr.Error()}
	}
	return got, err
}

func (h helper) unpack() (transfer.Received, error) {
	dir := resolve(h.Home, h.Base, h.Path)
	// Found out now, it spares an upload during which the machine would bill.
	if free, known := diskspace.Free(dir); known && free < h.Bytes {
		return transfer.Received{}, fmt.Errorf("it has %s, and the disk of %s has only %s free", event.Bytes(h.Bytes), dir, event.Bytes(free))
	}
	keep := func(name string) bool {
		return slices.ContainsFunc(h.Keep, func(value string) bool { return h.declares(value, path.Join(dir, name)) })
	}
	return transfer.Receive(io.TeeReader(h.stdin, h.leaseKeeper()), transfer.Landing{Dir: dir, Keep: keep})
}

// declares reports whether a --checkpoint or --output value stands for that file.
// One that stands for the job's whole folder does not count, because the user's code has to get in.
func (h helper) declares(value, file string) bool {
	source := CheckpointSource(value)
	dir := resolve(h.Home, h.Base, source.Dir)
	name, inside := Below(dir, file)
	if source.Pattern != "" {
		return inside && matches(source.Pattern, name)
	}
	_, holdsJob := Below(dir, h.Base)
	return inside && !holdsJob
}

// matches reports whether a name is that of a pattern's file, or lies in a folder that the pattern matches.
func matches(pattern, name string) bool {
	return name == pattern || doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern+"/**", name)
}

// Below reports whether a path on the GPU machine is dir or lies in it, and returns the way there. Both must be clean.
func Below(dir, inner string) (rest string, ok bool) {
	switch {
	case inner == dir:
		return ".", true
	case dir == ".":
		first, _, _ := strings.Cut(inner, "/")
		return inner, first != "" && first != ".." && first != "~"
	}
	return strings.CutPrefix(inner, strings.TrimSuffix(dir, "/")+"/")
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

// What pack writes begins with one of these.
const packedFolder, packedFile = 'd', 'f'

// Fetch brings files home. If the machine has no such path, nothing is received.
func (c Client) Fetch(ctx context.Context, d Download) (got transfer.Received, err error) {
	err = c.stream(ctx, call{Verb: verbPack, Run: d.Run, Base: d.Base, Path: d.Path}, strings.NewReader(""), func(r io.Reader) error {
		buffered, dir := bufio.NewReader(r), d.To
		if kind, err := buffered.ReadByte(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if kind == packedFile {
			dir = d.FolderFor(path.Base(d.Path))
		}
		edited := func(name string) bool { return d.Edited(filepath.Join(dir, name)) }
		got, err = transfer.Receive(buffered, transfer.Landing{Dir: dir, Protect: edited, Confined: true})
		return err
	})
	return got, err
}

// pack writes nothing if the path does not exist.
func (h helper) pack() error {
	wanted := resolve(h.Home, h.Base, h.Path)
	selection := transfer.Selection{Except: []string{h.Root}}
	if base, found := readBaseline(h.Root, h.Run, wanted); found {
		selection = base.Selection
	}
	bundle, err := transfer.Results(wanted, selection)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	kind := byte(packedFolder)
	if bundle.Single() {
		kind = packedFile
	}
	if _, err := h.stdout.Write([]byte{kind}); err != nil {
		return err
	}
	return bundle.Write(io.MultiWriter(h.stdout, h.leaseKeeper()), nil)
}
