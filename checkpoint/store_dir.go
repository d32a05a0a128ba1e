package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
)

type dirStore struct {
	dir string
	pacer
}

func openDir(dir string, p pacer) dirStore {
	if filepath.VolumeName(dir[1:]) != "" { // file:///C:/…
		dir = dir[1:]
	}
	return dirStore{dir, p}
}

func (d dirStore) path(key string) string { return filepath.Join(d.dir, key) }

func (d dirStore) Put(ctx context.Context, key string, data []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	dir := filepath.Dir(d.path(key))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var content io.Reader = bytes.NewReader(data)
	if d.limiter != nil {
		t := d.begin(ctx)
		defer t.end()
		content = t.reader(content)
	}
	// Synced, because the machine is switched off right after the last checkpoint.
	if err := (atomicfile.Options{Synced: true, Prefix: partialPrefix}).Write(d.path(key), content); err != nil {
		return err
	}
	if folder, err := os.Open(dir); err == nil {
		_ = folder.Sync() // best effort: not every system can sync a folder
		_ = folder.Close()
	}
	return nil
}

func (d dirStore) Get(ctx context.Context, key string, buffer []byte) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	file, err := os.Open(d.path(key))
	if err != nil {
		return nil, notFound(key, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	t := d.begin(ctx)
	defer t.end()
	return readObject(t.reader(file), info.Size(), buffer)
}

func (d dirStore) Stat(ctx context.Context, key string) (Object, error) {
	info, err := os.Stat(d.path(key))
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return Object{}, notFound(key, err)
	}
	return objectOf(info), nil
}

func (d dirStore) List(ctx context.Context, dir string) (objects []Object, err error) {
	items, err := os.ReadDir(d.path(dir))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, item := range items {
		if info, err := item.Info(); err == nil { // an error means that the file has just been removed
			objects = append(objects, objectOf(info))
		}
	}
	return objects, cmp.Or(ctx.Err(), err)
}

func (d dirStore) Delete(ctx context.Context, key string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := os.Remove(d.path(key)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (dirStore) Close() error { return nil }
