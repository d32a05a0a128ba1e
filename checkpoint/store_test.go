package checkpoint_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"golang.org/x/sync/errgroup"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/testkit/storetest"
)

// Every secret in these tests has this in it.
const storeSecret = "hunter2"

func succeeds(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// refused checks that an error gives its reason, keeps the secrets, and does not pass for a missing key.
func refused(t testing.TB, err error, reason string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), reason) || strings.Contains(err.Error(), storeSecret) || errors.Is(err, checkpoint.ErrNotFound) {
		t.Errorf("want a refusal with %q, got: %v", reason, err)
	}
}

func s3Config(url, endpoint string, transport http.RoundTripper) checkpoint.StoreConfig {
	return checkpoint.StoreConfig{URL: url, Endpoint: endpoint, Transport: transport, AccessKey: "key", SecretKey: "s-" + storeSecret, SessionToken: "t-" + storeSecret}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// inMemory serves requests with no socket.
func inMemory(handler http.HandlerFunc) transportFunc {
	return func(r *http.Request) (*http.Response, error) {
		r = r.Clone(r.Context())
		if r.Body == nil {
			r.Body = http.NoBody
		}
		defer r.Body.Close()
		reply := httptest.NewRecorder()
		if r.Context().Err() == nil {
			handler(reply, r)
		}
		if err := r.Context().Err(); err != nil {
			return nil, err
		}
		return reply.Result(), nil
	}
}

func TestStoreInAFolder(t *testing.T) {
	t.Parallel()
	storetest.Run(t, storetest.Subject{Empty: func(t *testing.T) checkpoint.Store {
		return storetest.Open(t, checkpoint.StoreConfig{URL: "file://" + t.TempDir() + "/not yet/100%"})
	}})
}

func startFakeS3(t *testing.T) string {
	backend := s3mem.New()
	succeeds(t, backend.CreateBucket("bucket"))
	server := httptest.NewServer(gofakes3.New(backend).Server())
	t.Cleanup(server.Close)
	return server.URL
}

func TestStoreOnGofakes3(t *testing.T) {
	t.Parallel()
	storetest.Run(t, storetest.Subject{Empty: func(t *testing.T) checkpoint.Store {
		return storetest.Open(t, s3Config("s3://bucket", startFakeS3(t), nil))
	}})
}

func TestStoreThatIsMissingIsNotEmpty(t *testing.T) {
	t.Parallel()
	always := func(code string) http.RoundTripper {
		return inMemory(func(w http.ResponseWriter, _ *http.Request) { refusal{http.StatusNotFound, code}.write(w) })
	}
	for name, config := range map[string]checkpoint.StoreConfig{
		"no such bucket": s3Config("s3://misspelt", startFakeS3(t), nil),
		// Where the endpoint has the bucket in it already, the bucket in the path is taken for a key.
		"bucket taken for a key": s3Config("s3://bucket", "bucket.s3.test", always("NoSuchKey")),
		"no S3 server":           s3Config("s3://bucket", "www.test", inMemory(http.NotFound)),
	} {
		t.Run(name, func(t *testing.T) {
			store := storetest.Open(t, config)
			refused(t, checkpoint.Probe(t.Context(), store), "writing")
			_, err := checkpoint.Latest(t.Context(), store, "exp", "")
			refused(t, err, "")
			_, err = checkpoint.Names(t.Context(), store)
			refused(t, err, "")
		})
	}
}

func TestStoreConfigurationsThatAreRefused(t *testing.T) {
	hostKey := []string{newSFTPServer(t).hostKey()}
	for _, c := range []struct {
		config checkpoint.StoreConfig
		reason string
	}{
		{checkpoint.StoreConfig{URL: "file://relative/folder"}, "the url must be"},
		{checkpoint.StoreConfig{URL: "s3://bucket", SecretKey: storeSecret}, "needs access_key"},
		{s3Config("s3://key:"+storeSecret+"@bucket", "", nil), "the url must be"},
		{s3Config("s3://key:"+storeSecret+"/x@bucket", "", nil), "the url must be"},
		{s3Config("s3://bucket", "https://s3.test/other", nil), "the endpoint must be"},
		{s3Config("s3://bucket", "htp://s3.test", nil), "the endpoint must be"},
		{s3Config("s3://bucket", "https://key:"+storeSecret+"%@s3.test", nil), "the endpoint must be"},
		{checkpoint.StoreConfig{URL: "sftp://me:" + storeSecret + "@nas.test/d", HostKeys: hostKey}, "no password in it"},
		{checkpoint.StoreConfig{URL: "sftp://nas.test/d", Password: storeSecret, HostKeys: hostKey}, "USER@HOST"},
		{checkpoint.StoreConfig{URL: "sftp://me@nas.test/d", HostKeys: hostKey}, "needs ssh_key or password"},
		{checkpoint.StoreConfig{URL: "sftp://me@nas.test/d", PrivateKey: storeSecret, HostKeys: hostKey}, "must be a private key"},
		{checkpoint.StoreConfig{URL: "sftp://me@nas.test/d", Password: storeSecret}, "key is not known"},
		{checkpoint.StoreConfig{URL: "sftp://me@nas.test/d", Password: storeSecret, HostKeys: []string{storeSecret}}, "must be a public key"},
	} {
		_, err := checkpoint.OpenStore(c.config)
		refused(t, err, c.reason)
	}
}

func TestStoreRefusalsAreExplained(t *testing.T) {
	for reason, handler := range map[string]http.HandlerFunc{
		"use a bucket outside the mainland": func(w http.ResponseWriter, _ *http.Request) {
			refusal{http.StatusBadRequest, "PublicEndpointForbidden"}.write(w)
		},
		"region is eu-west-1": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
			refusal{http.StatusBadRequest, "AuthorizationHeaderMalformed"}.write(w)
		},
		"a proxy saw": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, "a proxy saw "+r.Header.Get("X-Amz-Security-Token"), http.StatusBadRequest)
		},
	} {
		store := storetest.Open(t, s3Config("s3://bucket", "oss-cn-hangzhou.aliyuncs.com", inMemory(handler)))
		refused(t, checkpoint.Probe(t.Context(), store), reason)
		_, err := checkpoint.Latest(t.Context(), store, "exp", "")
		refused(t, err, reason)
	}
}

func TestStoreProbeFindsEachMissingRight(t *testing.T) {
	for reason, denied := range map[string]func(*http.Request) bool{
		"writing":           func(r *http.Request) bool { return r.Method == http.MethodPut },
		"reading":           func(r *http.Request) bool { return r.Method == http.MethodGet && r.URL.RawQuery == "" },
		"listing":           func(r *http.Request) bool { return r.URL.RawQuery != "" },
		"the right to list": func(r *http.Request) bool { return r.Method == http.MethodHead },
		"deleting":          func(r *http.Request) bool { return r.Method == http.MethodDelete },
	} {
		service := newStandIn("AWS")
		store := storetest.Open(t, service.config(inMemory(func(w http.ResponseWriter, r *http.Request) {
			if denied(r) {
				refusal{http.StatusForbidden, "AccessDenied"}.write(w)
			} else {
				service.ServeHTTP(w, r)
			}
		})))
		refused(t, checkpoint.Probe(t.Context(), store), reason)
	}
}

func TestStoreBandwidthIsSharedByAllTransfers(t *testing.T) {
	// The slow one has transfers wait longer for their turn than a stall may last.
	for _, bandwidth := range []int64{100_000, 500} {
		for name, open := range map[string]func(*testing.T) checkpoint.Store{
			"folder": func(t *testing.T) checkpoint.Store {
				return storetest.Open(t, checkpoint.StoreConfig{URL: "file://" + t.TempDir(), Bandwidth: bandwidth})
			},
			"s3": func(t *testing.T) checkpoint.Store {
				config := newStandIn("AWS").config(nil)
				config.Bandwidth = bandwidth
				return storetest.Open(t, config)
			},
			"sftp": func(t *testing.T) checkpoint.Store { return newSFTPServer(t).inMemory(t, bandwidth) },
		} {
			t.Run(name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					const size = 500_000
					store, began := open(t), time.Now()
					var group errgroup.Group
					for _, key := range []string{"a", "b", "c", "d"} {
						group.Go(func() error {
							putErr := store.Put(t.Context(), key, make([]byte, size))
							_, getErr := store.Get(t.Context(), key, nil)
							return errors.Join(putErr, getErr)
						})
					}
					succeeds(t, group.Wait())
					if share := 8 * size / time.Since(began).Seconds() / float64(bandwidth); share < 0.99 || share > 1.04 {
						t.Errorf("it moved %.2f times the limit of %d", share, bandwidth)
					}

					ctx, cancel := context.WithTimeout(t.Context(), time.Second)
					defer cancel()
					if err := store.Put(ctx, "cut", make([]byte, size)); !errors.Is(err, context.DeadlineExceeded) {
						t.Errorf("an interrupted put: %v", err)
					}
					if _, err := store.Stat(t.Context(), "cut"); !errors.Is(err, checkpoint.ErrNotFound) {
						t.Errorf("an interrupted put has landed: %v", err)
					}
				})
			})
		}
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func givenUp(t *testing.T, operation func() error) {
	t.Helper()
	began := time.Now()
	err := operation()
	refused(t, err, "has moved nothing")
	if took := time.Since(began); took < 2*time.Minute || took > 13*time.Minute || errors.Is(err, context.Canceled) {
		t.Errorf("given up after %v with %v", took, err)
	}
}

func TestStoreGivesUpAStalledRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent := storetest.Open(t, s3Config("s3://bucket", "s3.test", inMemory(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })))
		givenUp(t, func() error { return silent.Put(t.Context(), "key", []byte("data")) })

		service, stalls := newStandIn("AWS"), 0
		store := storetest.Open(t, service.config(transportFunc(func(r *http.Request) (*http.Response, error) {
			reply, err := inMemory(service.ServeHTTP)(r)
			if err == nil && stalls > 0 {
				stalls--
				reply.Body = io.NopCloser(io.MultiReader(io.LimitReader(reply.Body, 2), readerFunc(func([]byte) (int, error) {
					<-r.Context().Done()
					return 0, r.Context().Err()
				})))
			}
			return reply, err
		})))
		succeeds(t, store.Put(t.Context(), "key", []byte("data")))
		stalls = 1
		if got, err := store.Get(t.Context(), "key", nil); err != nil || string(got) != "data" {
			t.Errorf("after one stall: %q, %v", got, err)
		}
		stalls = 99
		givenUp(t, func() error {
			_, err := store.Get(t.Context(), "key", nil)
			return err
		})
	})
}

// A transport may go on reading a request's body after the reply has come.
func TestStoreRetryIsNotRobbedByTheTryBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		service := newStandIn("AWS")
		var earlier io.Reader
		store := storetest.Open(t, service.config(inMemory(func(w http.ResponseWriter, r *http.Request) {
			if earlier == nil {
				earlier = r.Body
				refusal{http.StatusServiceUnavailable, "SlowDown"}.write(w)
				return
			}
			_, _ = earlier.Read(make([]byte, 2))
			service.ServeHTTP(w, r)
		})))
		succeeds(t, store.Put(t.Context(), "key", []byte("data")))
	})
}
