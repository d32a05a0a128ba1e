package checkpoint

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

func mustOpen(t *testing.T, config StoreConfig) Store {
	t.Helper()
	config.AccessKey, config.SecretKey = "key", "secret"
	store, err := OpenStore(config)
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func TestStores(t *testing.T) {
	backend := s3mem.New()
	if err := backend.CreateBucket("bucket"); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(gofakes3.New(backend).Server())
	defer server.Close()

	for _, config := range []StoreConfig{{URL: "file://" + t.TempDir()}, {URL: "s3://bucket/a/b/", Endpoint: server.URL}} {
		store, ctx := mustOpen(t, config), t.Context()
		if err := errors.Join(Probe(ctx, store), store.Put(ctx, "d/one", []byte("1")), store.Put(ctx, "d/sub/two", nil), store.Put(ctx, "dd/three", nil)); err != nil {
			t.Fatal(err)
		}
		if names, err := store.List(ctx, "d"); err != nil || !slices.Equal(names, []string{"one"}) {
			t.Errorf("%s lists %v, %v", config.URL, names, err)
		}
		if data, err := store.Get(ctx, "d/one"); err != nil || string(data) != "1" {
			t.Errorf("%s gives %q, %v", config.URL, data, err)
		}
		if _, err := store.Get(ctx, "d/none"); !errors.Is(err, ErrNotFound) {
			t.Errorf("%s, a missing key: %v", config.URL, err)
		}
	}

	missing := mustOpen(t, StoreConfig{URL: "s3://no-such-bucket", Endpoint: server.URL})
	if _, err := Latest(t.Context(), missing, "x", ""); Probe(t.Context(), missing) == nil || err == nil || errors.Is(err, ErrNotFound) {
		t.Errorf("a missing bucket passes for an empty one: %v", err)
	}
}

type recorder struct{ request *http.Request }

func (r *recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	r.request = request
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader("")), Request: request}, nil
}

func TestVendorsGetTheirAddressingAndAPlainBody(t *testing.T) {
	for endpoint, want := range map[string][2]string{
		"bkt.oss-cn-hangzhou.aliyuncs.com":    {"https://bkt.oss-cn-hangzhou.aliyuncs.com/k", "cn-hangzhou"},
		"https://cos.ap-beijing.myqcloud.com": {"https://bkt.cos.ap-beijing.myqcloud.com/k", "ap-beijing"},
		"obs.cn-east-3.myhuaweicloud.com":     {"https://bkt.obs.cn-east-3.myhuaweicloud.com/k", "cn-east-3"},
		"http://nas.test:9000":                {"http://nas.test:9000/bkt/k", "us-east-1"},
	} {
		seen := &recorder{}
		if err := mustOpen(t, StoreConfig{URL: "s3://bkt", Endpoint: endpoint, Transport: seen}).Put(t.Context(), "k", []byte("x")); err != nil {
			t.Fatal(err)
		}
		header := seen.request.Header
		if seen.request.URL.String() != want[0] || !strings.Contains(header.Get("Authorization"), "/"+want[1]+"/") ||
			header.Get("Content-Md5") == "" || header.Get("X-Amz-Content-Sha256") != "UNSIGNED-PAYLOAD" {
			t.Errorf("%s: %v %v", endpoint, seen.request.URL, header)
		}
	}
}
