package sandbox_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

func TestTheBucketServesAStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := &sandbox.Bucket{}
		store, err := checkpoint.OpenStore(checkpoint.StoreConfig{
			URL: "s3://sandbox/snipe", Endpoint: "http://market.test", AccessKey: "a", SecretKey: "s",
			Transport: sandbox.Transport{Handler: sandbox.Parts{Bucket: bucket}.Handler()},
		})
		if err != nil {
			t.Fatal(err)
		}
		ctx := t.Context()
		if err := errors.Join(checkpoint.Probe(ctx, store), store.Put(ctx, "a/empty", nil), store.Put(ctx, "a/b/c", []byte("01234"))); err != nil {
			t.Fatal(err)
		}
		if names, err := store.List(ctx, "a"); err != nil || len(names) != 2 || names[0].Name != "empty" || !names[1].Folder {
			t.Errorf("listed %v, %v", names, err)
		}
		if _, err := store.Get(ctx, "a/missing", nil); !errors.Is(err, checkpoint.ErrNotFound) {
			t.Errorf("a missing key: %v", err)
		}
		if keys := bucket.Keys(); !slices.Equal(keys, []string{"snipe/a/b/c", "snipe/a/empty"}) {
			t.Errorf("keys %v", keys)
		}

		for path, want := range map[string]string{
			"/sandbox/snipe/a/b/c":                             "123",
			"/sandbox?list-type=2&prefix=snipe/a/&delimiter=/": "<CommonPrefixes><Prefix>snipe/a/b/</Prefix>",
		} {
			request, reply := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
			request.Header.Set("Range", "bytes=1-3")
			if bucket.ServeHTTP(reply, request); !strings.Contains(reply.Body.String(), want) || strings.Contains(reply.Body.String(), "01234") {
				t.Errorf("%s: got %s", path, reply.Body)
			}
		}
	})
}
