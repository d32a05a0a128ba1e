package transfer

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/klauspost/compress/gzip"

	"github.com/gpu-snipe/snipe/internal/base/staging"
)

// endRecord closes a stream, and lists what is missing from it. Without it, one cut off between two files would look whole.
const endRecord = staging.Prefix + "end"

// Write streams the bundle. progress, which may be nil, is told the bytes of files read so far.
func (b *Bundle) Write(w io.Writer, progress func(sent int64)) error {
	compressed, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(compressed)
	content := &Meter{W: archive, Progress: progress}
	for _, e := range b.entries {
		if err := writeEntry(archive, content, e, filepath.Join(b.dir, e.Name)); err != nil {
			return err
		}
	}
	missing, _ := json.Marshal(b.Missing) // cannot fail: it has only plain fields
	if err := archive.WriteHeader(&tar.Header{Name: endRecord, Size: int64(len(missing))}); err != nil {
		return err
	}
	_, err = archive.Write(missing)
	return errors.Join(err, archive.Close(), compressed.Close())
}

func writeEntry(archive *tar.Writer, content io.Writer, e Entry, path string) error {
	header := &tar.Header{Name: e.Name, Format: tar.FormatPAX}
	if e.Link != "" {
		header.Typeflag, header.Linkname = tar.TypeSymlink, e.Link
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
		return fmt.Errorf("%s: %w", e.Name, err)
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

// Meter is a writer that tells Progress, if set, how much has passed through.
type Meter struct {
	W        io.Writer
	Progress func(total int64)
	total    int64
}

func (m *Meter) Write(p []byte) (int, error) {
	n, err := m.W.Write(p)
	m.total += int64(n)
	if m.Progress != nil {
		m.Progress(m.total)
	}
	return n, err
}
