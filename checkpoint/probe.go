package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/retry"
)

// Probe proves that a store can be written, read, listed and deleted from.
// Asking whether the bucket exists is not enough: some services say yes and refuse uploads.
func Probe(ctx context.Context, store Store) error {
	const dir = "_probe"
	content := []byte(rand.Text())
	key := dir + "/" + string(content)
	if err := store.Put(ctx, key, content); err != nil {
		return fmt.Errorf("writing: %w", err)
	}
	var got []byte
	notThereYet := func(err error) bool { return errors.Is(err, ErrNotFound) } // some services promise only that it will be there soon
	err := retry.Policy{Tries: 4, Pause: time.Second, If: notThereYet}.Do(ctx, func() (err error) {
		got, err = store.Get(ctx, key, nil)
		return err
	})
	if err == nil && !bytes.Equal(got, content) {
		err = errors.New("other bytes came back")
	}
	_, listErr := store.List(ctx, dir) // a listing may lag, so only its permission is checked
	_, absent := store.Stat(ctx, key+"-absent")
	deleteErr := store.Delete(ctx, key)
	switch {
	case err != nil:
		return fmt.Errorf("reading: %w", err)
	case listErr != nil:
		return fmt.Errorf("listing: %w", listErr)
	case !errors.Is(absent, ErrNotFound):
		return fmt.Errorf("telling that an object is not there, which takes the right to list the bucket: %w", cmp.Or(absent, errors.New("it says that it is")))
	case deleteErr != nil:
		return fmt.Errorf("deleting: %w", deleteErr)
	}
	return nil
}
