// Package filecopy copies a file or a folder through a stream, and puts it where cp -r would. Either end may be the GPU machine.
package filecopy

import (
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/staging"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
)

// header begins a stream.
type header struct {
	Single bool
	Bytes  int64
}

// Send writes a bundle for [Receive].
func Send(w io.Writer, bundle *transfer.Bundle, progress func(done, total int64)) error {
	if err := binary.Write(w, binary.BigEndian, header{bundle.Single(), bundle.Bytes}); err != nil {
		return err
	}
	framed := &frameWriter{w: w}
	return bundle.Write(framed, func(done int64) {
		framed.done = done
		progress(done, bundle.Bytes)
	})
}

// Target says where a copy goes.
type Target struct {
	// Path becomes the copy, unless it is a folder or Into is set. Then the copy goes into it, under Name.
	Path string
	Into bool
	// Name is the last part of the source's path. It is "." for a folder's content.
	Name string
	// Confined is as in [transfer.Landing].
	Confined bool
}

// NameOf returns the [Target.Name] for a source as it was typed, with slashes.
func NameOf(source string) string {
	source = strings.TrimRight(source, "/")
	name := source[strings.LastIndexByte(source, '/')+1:]
	if name == "" || name == ".." || source == "~" {
		return "."
	}
	return name
}

// Receive unpacks what [Send] has written, all of it or none. What it replaces is set aside.
// The result's Dir is the path of the copy, also if that is a file.
func Receive(r io.Reader, to Target, progress func(done, total int64)) (transfer.Received, error) {
	var h header
	if err := binary.Read(r, binary.BigEndian, &h); err != nil {
		return transfer.Received{}, err
	}
	path := to.Path
	if info, err := os.Stat(path); to.Into || err == nil && info.IsDir() {
		path = filepath.Join(path, to.Name)
	}
	content := &frameReader{r: r, progress: func(done int64) { progress(done, h.Bytes) }}
	if h.Single {
		return receiveFile(content, to.Name, path)
	}
	return transfer.Receive(content, transfer.Landing{Dir: path, Confined: to.Confined})
}

// receiveFile takes only the file of that name from a stream, whatever else its sender has put in.
func receiveFile(r io.Reader, name, path string) (transfer.Received, error) {
	dir, base := filepath.Dir(path), filepath.Base(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return transfer.Received{}, err
	}
	incoming, err := os.MkdirTemp(dir, staging.Prefix+"copy-")
	if err != nil {
		return transfer.Received{}, err
	}
	defer os.RemoveAll(incoming)
	got, err := transfer.Receive(r, transfer.Landing{Dir: incoming, Confined: true})
	if err != nil {
		return got, err
	}
	arrived := filepath.Join(incoming, name)
	fresh, err := os.Lstat(arrived)
	if err != nil {
		return got, err
	}
	got.Dir = path
	if old, err := os.Lstat(path); err == nil && (old.Size() != fresh.Size() || !old.ModTime().Equal(fresh.ModTime())) {
		got.Displaced = []string{base}
		if got.Aside, err = staging.SetAside(dir, base, ""); err != nil {
			return got, err
		}
	}
	return got, os.Rename(arrived, path)
}
