package checkpoint

import (
	"context"
	"fmt"
	"io"

	"github.com/gpu-snipe/snipe/internal/staging"
)

// Restore brings a checkpoint into dir. Every piece is fetched and checked against its hash
// before anything in dir changes. Files there that differ from the checkpoint's are moved to
// a new folder, whose path is returned; other files are left alone.
func Restore(ctx context.Context, store Store, m *Manifest, dir string) (aside string, err error) {
	area, err := staging.New(dir)
	if err != nil {
		return "", err
	}
	defer area.Close()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	next := prefetch(ctx, store, m)
	for _, e := range m.entries {
		switch e.Type {
		case typeDir:
			err = area.Dir(e.Path, e.Mode)
		case typeLink:
			err = area.Link(e.Path, e.Target)
		case typeFile:
			err = area.File(e.Path, e.Mode, e.Modified, func(w io.Writer) error { return copyPieces(w, len(e.Pieces), next) })
		default:
			err = fmt.Errorf("unknown type %q", e.Type)
		}
		if err != nil {
			return "", fmt.Errorf("%s: %w", e.Path, err)
		}
	}
	return area.Commit()
}

func copyPieces(w io.Writer, count int, next func() ([]byte, error)) error {
	for range count {
		data, err := next()
		if err == nil {
			_, err = w.Write(data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// prefetch downloads the pieces of all files side by side, and hands them out in order.
func prefetch(ctx context.Context, store Store, m *Manifest) (next func() ([]byte, error)) {
	type result struct {
		data []byte
		err  error
	}
	queue := make(chan chan result, transfers-1)
	go func() {
		for _, e := range m.entries {
			if e.Type != typeFile {
				continue
			}
			for _, p := range e.Pieces {
				slot := make(chan result, 1)
				select {
				case queue <- slot:
				case <-ctx.Done():
					return
				}
				go func() {
					data, err := fetch(ctx, store, m.Name, p)
					slot <- result{data, err}
				}()
			}
		}
	}()
	return func() ([]byte, error) {
		select {
		case slot := <-queue:
			r := <-slot
			return r.data, r.err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func fetch(ctx context.Context, store Store, name string, p piece) ([]byte, error) {
	data, err := store.Get(ctx, p.key(name))
	if err != nil {
		// Not wrapped: a missing piece is damage, and must not pass for "no checkpoint".
		return nil, fmt.Errorf("fetching a piece: %s", err.Error())
	}
	if pieceOf(data) != p {
		return nil, fmt.Errorf("piece %s is damaged", p.key(name))
	}
	return data, nil
}
