// Package checkpoint saves a folder to a store and brings it back, whole or not at all.
//
// A checkpoint is a [Manifest] and the pieces that it names. The pieces are written first and
// the manifest last; neither is ever changed. docs/checkpoints.md gives the stored format.
package checkpoint

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// ErrNotFound is a key, or a checkpoint, that a store does not hold.
var ErrNotFound = errors.New("not found")

// Store holds objects under slash-separated keys made of A-Z, a-z, 0-9, '.', '_' and '-'.
// It is safe for concurrent use.
type Store interface {
	// Put stores the whole object or nothing.
	Put(ctx context.Context, key string, data []byte) error
	Get(ctx context.Context, key string) ([]byte, error)
	// List returns the names of the objects directly under dir, in any order.
	List(ctx context.Context, dir string) ([]string, error)
	Delete(ctx context.Context, key string) error
}

// StoreConfig says where a store is.
type StoreConfig struct {
	// URL is s3://BUCKET/PREFIX or file:///FOLDER.
	URL          string `json:"url"`
	Endpoint     string `json:"endpoint,omitempty"`
	Region       string `json:"region,omitempty"`
	AccessKey    string `json:"access_key,omitempty"`
	SecretKey    string `json:"secret_key,omitempty"`
	SessionToken string `json:"session_token,omitempty"`

	// Transport defaults to one that suits large transfers.
	Transport http.RoundTripper `json:"-"`
}

// Dir returns the folder of a file:// store, or "" for any other.
func (c StoreConfig) Dir() string {
	if dir, ok := strings.CutPrefix(c.URL, "file://"); ok && strings.HasPrefix(dir, "/") {
		return dir
	}
	return ""
}

// OpenStore checks the configuration. It does not touch the store: see [Probe].
func OpenStore(config StoreConfig) (Store, error) {
	if dir := config.Dir(); dir != "" {
		return openDir(dir), nil
	}
	u, err := url.Parse(config.URL)
	if err != nil || u.Scheme != "s3" || u.Host == "" || u.User != nil {
		return nil, errors.New("the url must be s3://BUCKET/PREFIX or file:///ABSOLUTE/FOLDER")
	}
	return openS3(u.Host, strings.Trim(u.Path, "/"), config)
}

// Probe proves that a store can be written, read, listed and deleted from.
// Asking whether the bucket exists is not enough: some services say yes and refuse uploads.
func Probe(ctx context.Context, store Store) error {
	const dir = "_probe"
	content := []byte(rand.Text())
	key := dir + "/" + string(content)
	if err := store.Put(ctx, key, content); err != nil {
		return fmt.Errorf("writing: %w", err)
	}
	got, err := store.Get(ctx, key)
	if err == nil && !bytes.Equal(got, content) {
		err = errors.New("other bytes came back")
	}
	_, listErr := store.List(ctx, dir) // a listing may lag, so only its permission is checked
	deleteErr := store.Delete(ctx, key)
	switch {
	case err != nil:
		return fmt.Errorf("reading: %w", err)
	case listErr != nil:
		return fmt.Errorf("listing: %w", listErr)
	case deleteErr != nil:
		return fmt.Errorf("deleting: %w", deleteErr)
	}
	return nil
}
