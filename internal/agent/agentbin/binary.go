package agentbin

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/klauspost/compress/gzip"
)

// Binary is an executable to send.
type Binary struct {
	// Name is the same for the same content, so that a machine is sent each agent once.
	Name string

	path, cacheDir string
}

// open hashes an executable once, however many machines ask.
func (f *Finder) open(path string) (Binary, error) {
	once, _ := f.opened.LoadOrStore(path, sync.OnceValues(func() (Binary, error) { return f.hash(path) }))
	return once.(func() (Binary, error))() //nolint:forcetypeassert // stored just above
}

func (f *Finder) hash(path string) (Binary, error) {
	file, err := os.Open(path)
	if err != nil {
		return Binary{}, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return Binary{Name: fmt.Sprintf("agent-%x", hash.Sum(nil)[:8]), path: path, cacheDir: f.CacheDir}, err
}

// Compressed opens the executable as gzip, which is made once and kept.
func (b Binary) Compressed() (file *os.File, size int64, err error) {
	path := filepath.Join(b.cacheDir, b.Name+".gz")
	if err := produce(path, b.compress); err != nil {
		return nil, 0, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	file, err = os.Open(path)
	return file, info.Size(), err
}

func (b Binary) compress(to string) error {
	in, err := os.Open(b.path)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	compressed := gzip.NewWriter(out)
	_, err = io.Copy(compressed, in)
	return errors.Join(err, compressed.Close(), out.Close())
}

// produce makes a file in the cache unless it is there, once among all processes.
// write is given a path, because the compiler writes the file itself.
func produce(path string, write func(to string) error) error {
	if exists(path) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if exists(path) {
		return nil
	}
	dropOld(filepath.Dir(path))
	if err := write(path + ".new"); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// dropOld clears the compressed agents of earlier releases out of the cache.
func dropOld(dir string) {
	entries, _ := os.ReadDir(dir) // a file that stays only takes space
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && filepath.Ext(entry.Name()) == ".gz" && time.Since(info.ModTime()) > 30*24*time.Hour {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
