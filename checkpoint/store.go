package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// ErrNotFound is a key, or a checkpoint, that a store does not hold.
var ErrNotFound = errors.New("not found")

const (
	largestObject = 1 << 30
	// partialPrefix starts the name of a file that is still being written, where a store is a file system.
	partialPrefix = ".partial-"
)

// Store holds objects under slash-separated keys made of A-Z, a-z, 0-9, '.', '_' and '-'.
// It is safe for concurrent use. Only List may lag behind a change.
type Store interface {
	// Put stores the whole object or nothing, in place of any of that key. It does not keep data.
	Put(ctx context.Context, key string, data []byte) error
	// Get returns the object, in buffer if that has room.
	Get(ctx context.Context, key string, buffer []byte) ([]byte, error)
	// Stat describes the object. As with Get, the error is ErrNotFound only if the store says that there is none.
	Stat(ctx context.Context, key string) (Object, error)
	// List returns what is directly under dir, in any order. The top is "", and a folder that is not there is empty.
	List(ctx context.Context, dir string) ([]Object, error)
	// Delete succeeds also if there is no such object.
	Delete(ctx context.Context, key string) error
	// Close ends the store's connections.
	Close() error
}

// Object is something in a store.
type Object struct {
	// Name is the last part of its key.
	Name   string
	Folder bool
	Size   int64
	// Modified is by the store's clock.
	Modified time.Time
}

func objectOf(info fs.FileInfo) Object {
	return Object{Name: info.Name(), Folder: info.IsDir(), Size: info.Size(), Modified: info.ModTime()}
}

// notFound puts a file system's word for a missing key into this package's.
func notFound(key string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", key, ErrNotFound)
	}
	return err
}

// StoreConfig says where a store is.
type StoreConfig struct {
	// URL is s3://BUCKET/PREFIX, sftp://USER@HOST[:PORT]/FOLDER or file:///FOLDER.
	URL string `json:"url"`

	// These are for S3. Endpoint defaults to that of AWS, and Region to the one that the endpoint names.
	Endpoint     string `json:"endpoint,omitempty"`
	Region       string `json:"region,omitempty"`
	AccessKey    string `json:"access_key,omitempty"`
	SecretKey    string `json:"secret_key,omitempty"`
	SessionToken string `json:"session_token,omitempty"`

	// An SFTP server takes a Password or a PrivateKey, in PEM, and must show one of HostKeys, written as in authorized_keys.
	Password   string   `json:"password,omitempty"`
	PrivateKey string   `json:"private_key,omitempty"`
	HostKeys   []string `json:"host_keys,omitempty"`

	// Bandwidth is the most bytes a second, both ways together; 0 is no limit.
	Bandwidth int64 `json:"bandwidth,omitempty"`
	// Transport is for S3, and defaults to one that suits large transfers.
	Transport http.RoundTripper `json:"-"`
}

// Dir returns the folder of a file:// store, or "" for any other.
func (c StoreConfig) Dir() string {
	if dir, ok := strings.CutPrefix(c.URL, "file://"); ok && strings.HasPrefix(dir, "/") {
		return dir
	}
	return ""
}

// OpenStore checks the configuration. It does not touch the store: see [Probe]. The caller closes the store.
func OpenStore(config StoreConfig) (Store, error) {
	if dir := config.Dir(); dir != "" {
		return openDir(dir, newPacer(config.Bandwidth)), nil
	}
	switch u, err := url.Parse(config.URL); {
	case err != nil || u.Host == "":
	case u.Scheme == "s3" && u.User == nil:
		return openS3(u.Host, strings.Trim(u.Path, "/"), config)
	case u.Scheme == "sftp":
		return openSFTP(u, config)
	}
	return nil, errors.New("the url must be s3://BUCKET/PREFIX, sftp://USER@HOST/FOLDER or file:///ABSOLUTE/FOLDER")
}
