package sandbox

import (
	"bytes"
	"crypto/md5"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const bucketName = "sandbox"

// Bucket is a stand-in for S3 in memory: the one bucket "sandbox", named in the path. It checks no signature.
type Bucket struct {
	mu      sync.Mutex
	objects map[string]storedObject
}

type storedObject struct {
	data     []byte
	etag     string
	modified time.Time
}

// Keys returns the keys of all objects, sorted.
func (b *Bucket) Keys() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Sorted(maps.Keys(b.objects))
}

// Holds reports whether any object has that text in it.
func (b *Bucket) Holds(text string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, stored := range b.objects {
		if bytes.Contains(stored.data, []byte(text)) {
			return true
		}
	}
	return false
}

func (b *Bucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch {
	case bucket != bucketName:
		s3Error(w, http.StatusNotFound, "NoSuchBucket")
	case key == "" && r.Method == http.MethodGet && r.URL.Query().Get("list-type") == "2":
		_ = xml.NewEncoder(w).Encode(b.list(r.URL.Query().Get("prefix"), r.URL.Query().Get("delimiter"))) // the client may be gone
	case key != "" && r.Method == http.MethodPut:
		b.put(w, r, key)
	case key != "" && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		b.get(w, r, key)
	case key != "" && r.Method == http.MethodDelete:
		b.mu.Lock()
		delete(b.objects, key)
		b.mu.Unlock()
		w.WriteHeader(http.StatusNoContent)
	default:
		s3Error(w, http.StatusNotImplemented, "NotImplemented")
	}
}

func s3Error(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%[1]s</Message></Error>", code)
}

func (b *Bucket) put(w http.ResponseWriter, r *http.Request, key string) {
	var data []byte
	if r.Body != nil {
		var err error
		if data, err = io.ReadAll(r.Body); err != nil { // an upload that is cut off stores nothing
			s3Error(w, http.StatusBadRequest, "IncompleteBody")
			return
		}
	}
	stored := storedObject{data: data, etag: fmt.Sprintf(`"%x"`, md5.Sum(data)), modified: time.Now().UTC()}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.objects == nil {
		b.objects = map[string]storedObject{}
	}
	b.objects[key] = stored
	w.Header().Set("ETag", stored.etag)
}

func (b *Bucket) get(w http.ResponseWriter, r *http.Request, key string) {
	b.mu.Lock()
	stored, found := b.objects[key]
	b.mu.Unlock()
	if !found {
		s3Error(w, http.StatusNotFound, "NoSuchKey")
		return
	}
	w.Header().Set("ETag", stored.etag)
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", stored.modified, bytes.NewReader(stored.data))
}

// bucketListing is always a single page.
type bucketListing struct {
	XMLName        xml.Name `xml:"ListBucketResult"`
	Name, Prefix   string
	IsTruncated    bool
	Contents       []listedObject
	CommonPrefixes []listedPrefix
}

type listedObject struct {
	Key, ETag    string
	Size         int
	LastModified time.Time
}

type listedPrefix struct{ Prefix string }

func (b *Bucket) list(prefix, delimiter string) bucketListing {
	b.mu.Lock()
	defer b.mu.Unlock()
	listing := bucketListing{Name: bucketName, Prefix: prefix}
	for _, key := range slices.Sorted(maps.Keys(b.objects)) {
		rest, within := strings.CutPrefix(key, prefix)
		if !within {
			continue
		}
		if folder, _, deeper := strings.Cut(rest, delimiter); deeper && delimiter != "" {
			listing.CommonPrefixes = append(listing.CommonPrefixes, listedPrefix{prefix + folder + delimiter})
		} else {
			stored := b.objects[key]
			listing.Contents = append(listing.Contents, listedObject{key, stored.etag, len(stored.data), stored.modified})
		}
	}
	listing.CommonPrefixes = slices.Compact(listing.CommonPrefixes)
	return listing
}
