package transfer

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/gpu-snipe/snipe/internal/staging"
)

// endRecord closes a stream. Without it, one cut off between two files would look whole.
const endRecord = staging.Prefix + "end"

// Write streams the bundle. progress, which may be nil, is told the bytes of files read so far.
func (b *Bundle) Write(w io.Writer, progress func(sent int64)) error {
	compressed, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(compressed)
	content := &Meter{W: archive, Progress: progress}
	for _, name := range b.names {
		if err := writeEntry(archive, content, name, filepath.Join(b.dir, name), b.single); err != nil {
			return err
		}
	}
	return errors.Join(archive.WriteHeader(&tar.Header{Name: endRecord}), archive.Close(), compressed.Close())
}

func writeEntry(archive *tar.Writer, content io.Writer, name, path string, followLink bool) error {
	header := &tar.Header{Name: name, Format: tar.FormatPAX}
	if target, err := os.Readlink(path); err == nil && !followLink {
		header.Typeflag, header.Linkname = tar.TypeSymlink, filepath.ToSlash(target)
		return archive.WriteHeader(header)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header.Mode, header.ModTime = int64(portableMode(file, info)), info.ModTime()
	if info.IsDir() {
		header.Typeflag = tar.TypeDir
		return archive.WriteHeader(header)
	}
	header.Typeflag, header.Size = tar.TypeReg, info.Size()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	if _, err := io.CopyN(content, file, header.Size); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// portableMode makes scripts from Windows, which has no execute bit, executable.
func portableMode(file *os.File, info fs.FileInfo) fs.FileMode {
	if runtime.GOOS != "windows" {
		return info.Mode().Perm()
	}
	start := make([]byte, 2)
	if _, err := file.ReadAt(start, 0); info.IsDir() || err == nil && string(start) == "#!" {
		return 0o755
	}
	return 0o644
}

// Received is what came out of a stream.
type Received struct {
	Files     int      `json:"files"`
	Bytes     int64    `json:"bytes"`
	Aside     string   `json:"aside,omitempty"` // where displaced files were put
	Displaced []string `json:"displaced,omitempty"`
}

// Receive unpacks a stream into dir, all of it or none. Existing files under the
// slash-separated path keep are not replaced; "." keeps all and "" none.
func Receive(r io.Reader, dir, keep string) (got Received, err error) {
	defer func() {
		if err != nil { // what was read has not landed
			got.Files, got.Bytes = 0, 0
		}
	}()
	compressed, err := gzip.NewReader(r)
	if err != nil {
		return got, err
	}
	area, err := staging.New(dir)
	if err != nil {
		return got, err
	}
	defer area.Close()
	area.Keep = func(name string) bool { return keep == "." || name == keep || strings.HasPrefix(name, keep+"/") }

	for archive := tar.NewReader(compressed); ; {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return got, io.ErrUnexpectedEOF
		case err != nil:
			return got, err
		case header.Name == endRecord:
			if _, err := io.Copy(io.Discard, compressed); err != nil { // reaches the checksum
				return got, err
			}
			got.Aside, err = area.Commit()
			got.Displaced = area.Displaced()
			return got, err
		case header.Typeflag == tar.TypeDir:
			err = area.Dir(header.Name, header.FileInfo().Mode())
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

// Meter is a writer that tells Progress, if set, how much has passed through.
type Meter struct {
	W        io.Writer
	Progress func(total int64)
	total    int64
}

func (m *Meter) Write(p []byte) (int, error) {
	n, err := m.W.Write(p)
	if m.total += int64(n); m.Progress != nil {
		m.Progress(m.total)
	}
	return n, err
}
