package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
)

var errKeyRevoked = errors.New("the store no longer has the key")

// takeKey unseals the spec with the key that the controller has left in the folder, and deletes that.
func (r *rental) takeKey() error {
	key, err := os.ReadFile(r.folder.Path(protocol.KeyFile))
	if err != nil {
		return err
	}
	return errors.Join(r.spec.Unseal(key), os.Remove(r.folder.Path(protocol.KeyFile)))
}

// fetchKey unseals the spec with the key in the store.
func (r *rental) fetchKey(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, protocol.NoteTime)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.spec.Sealed.KeyURL, nil)
	if err != nil {
		return err
	}
	reply, err := cmp.Or(r.Transport, http.DefaultTransport).RoundTrip(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	switch reply.StatusCode {
	case http.StatusOK:
	case http.StatusNotFound:
		return errKeyRevoked
	default:
		return fmt.Errorf("the store answered HTTP %d", reply.StatusCode)
	}
	key, err := io.ReadAll(io.LimitReader(reply.Body, protocol.KeySize))
	if err != nil {
		return err
	}
	return r.spec.Unseal(key)
}

// depositKey puts the key in the store, and keeps a fresh URL for it on the disk. It is tried again at each sign of life.
func (r *rental) depositKey(ctx context.Context, notes *protocol.Notes) {
	const renewEvery = 24 * time.Hour
	presigner, ok := r.store.(checkpoint.Presigner)
	hasKeyToKeep, fresh := r.spec.Wakes && r.spec.Key != nil, r.Now().Sub(r.keyDeposited) < renewEvery
	if !ok || !hasKeyToKeep || fresh {
		return
	}
	// The key goes in only once, so that one which the controller has deleted stays deleted.
	if r.keyDeposited.IsZero() && r.spec.Sealed.KeyURL == "" {
		err := notes.PutBytes(ctx, protocol.KeyNote, r.spec.Key)
		if err != nil {
			return
		}
	}
	r.keyDeposited = r.Now()
	address, err := presigner.PresignGet(ctx, notes.Key(protocol.KeyNote), checkpoint.LongestPresign)
	if err != nil {
		return
	}
	r.specFile.Lock()
	defer r.specFile.Unlock()
	onDisk, err := r.folder.ReadSpec()
	if err == nil { // a job that has ended has no spec
		onDisk.Sealed.KeyURL = address
		// Best effort: if this fails, the earlier URL stays, and the controller can give the key too.
		_ = r.folder.WriteSpec(onDisk)
	}
}

// unlock tries once to get the spec's secrets, and opens the store with them.
func (r *rental) unlock(ctx context.Context) error {
	if !r.spec.Locked() {
		return nil
	}
	err := r.takeKey()
	if r.spec.Locked() && r.spec.Sealed.KeyURL != "" {
		err = r.fetchKey(ctx)
	}
	if r.spec.Locked() {
		return err
	}
	return r.openStore()
}
