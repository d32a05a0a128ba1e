package transfer

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/staging"
)

// Landing is where a stream is unpacked, and what gives way there.
type Landing struct {
	Dir string
	// Keep and Protect are as in [staging.Area]. Either may be nil.
	Keep, Protect func(name string) bool
	// Confined leaves out the links that lead out of Dir. It is for a stream from a machine that may not be trusted:
	// a later transfer would write through such a link.
	Confined bool
}

// Received is what came out of a stream.
type Received struct {
	// Dir is the folder that the names below are relative to.
	Dir   string `json:"dir"`
	Files int    `json:"files"`
	Bytes int64  `json:"bytes"`
	// Aside is the folder that has the old versions of the files in Displaced, and the new versions of those in Diverted.
	Aside     string   `json:"aside,omitempty"`
	Displaced []string `json:"displaced,omitempty"`
	Diverted  []string `json:"diverted,omitempty"`
	// Dangling are the links that were left out because they lead out of the folder, to nothing that the sender had.
	Dangling []string `json:"dangling,omitempty"`
	// Missing is what the sender could not send. If there is any, the transfer is incomplete.
	Missing []Missing `json:"missing,omitempty"`
}

// Receive unpacks a stream, all of it or none.
func Receive(r io.Reader, to Landing) (Received, error) {
	compressed, err := gzip.NewReader(r)
	if err != nil {
		return Received{}, err
	}
	area, err := staging.New(to.Dir)
	if err != nil {
		return Received{}, err
	}
	defer area.Close()
	area.Keep, area.Protect = to.Keep, to.Protect
	got, err := unpack(tar.NewReader(compressed), area, to.Confined)
	if err != nil {
		return Received{}, err
	}
	if _, err := io.Copy(io.Discard, compressed); err != nil { // reaches the checksum
		return Received{}, err
	}
	if got.Aside, err = area.Commit(); err != nil {
		return Received{}, err
	}
	got.Dir, got.Displaced, got.Diverted = to.Dir, area.Displaced(), area.Diverted()
	return got, nil
}

func unpack(archive *tar.Reader, area *staging.Area, confined bool) (got Received, err error) {
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return got, io.ErrUnexpectedEOF
		case err != nil:
			return got, err
		case header.Name == endRecord:
			err = json.NewDecoder(archive).Decode(&got.Missing)
			return got, err
		case header.Typeflag == tar.TypeDir:
			err = area.Dir(header.Name, header.FileInfo().Mode())
		case header.Typeflag == tar.TypeSymlink && confined && LeadsOut(header.Name, header.Linkname):
			got.Dangling = append(got.Dangling, header.Name)
		case header.Typeflag == tar.TypeSymlink:
			got.Files++
			err = area.Link(header.Name, header.Linkname)
		default:
			got.Files++
			got.Bytes += header.Size
			err = area.File(header.Name, header.FileInfo().Mode(), header.ModTime, func(w io.Writer) error {
				_, err := io.Copy(w, archive)
				return err
			})
		}
		if err != nil {
			return got, err
		}
	}
}

// LeadsOut reports whether a link of that name may point out of its folder. A target that is not in its shortest form
// counts as doing so, because a step back may come after another link.
func LeadsOut(name, target string) bool {
	reached := path.Join(path.Dir(name), target)
	plain := !path.IsAbs(target) && path.Clean(target) == target && !strings.Contains(target, `\`)
	staysInside := reached == "." || staging.Inside(reached)
	return !plain || !staysInside
}
