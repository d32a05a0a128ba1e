package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/gpu-snipe/snipe/internal/base/retry"
)

type s3Store struct {
	client         minio.Core
	bucket, prefix string
	region         string
	listV1         bool
	secrets        []string
	// own is the transport, if it is not the caller's.
	own *http.Transport
}

func openS3(bucket, prefix string, config StoreConfig) (Store, error) {
	if config.AccessKey == "" || config.SecretKey == "" {
		return nil, errors.New("an s3 store needs access_key and secret_key")
	}
	u, err := parseEndpoint(cmp.Or(config.Endpoint, "s3.amazonaws.com"), bucket)
	if err != nil {
		return nil, err
	}

	v, host := vendorOf(u.Host, bucket)
	store := &s3Store{
		bucket: bucket, prefix: prefix, region: cmp.Or(config.Region, v.region, "us-east-1"), listV1: v.listV1,
		secrets: []string{config.SecretKey, config.SessionToken},
	}
	options := &minio.Options{
		Creds:      credentials.NewStaticV4(config.AccessKey, config.SecretKey, config.SessionToken),
		Secure:     u.Scheme != "http",
		Region:     store.region,
		MaxRetries: 6,
	}
	if v.virtual {
		options.BucketLookup = minio.BucketLookupDNS
	}
	if config.Transport == nil {
		if store.own, err = minio.DefaultTransport(options.Secure); err != nil {
			return nil, err
		}
		store.own.MaxIdleConnsPerHost, config.Transport = 2*transfers, store.own
	}
	options.Transport = pacedTransport{newPacer(config.Bandwidth), config.Transport}
	store.client.Client, err = minio.New(host, options)
	return store, err
}

func (s *s3Store) key(key string) string { return path.Join(s.prefix, key) }

// explain adds the remedy to a refusal whose own words do not give it.
func (s *s3Store) explain(err error) error {
	refusal, ok := errors.AsType[minio.ErrorResponse](err)
	if !ok {
		return err
	}
	for _, secret := range s.secrets { // a proxy's error page may quote the request
		if secret != "" {
			refusal.Message = strings.ReplaceAll(refusal.Message, secret, "[secret]")
		}
	}
	switch {
	case refusal.Code == "PublicEndpointForbidden":
		return fmt.Errorf("%w (newer Aliyun accounts cannot use a mainland bucket's public endpoint: use a bucket outside the mainland, or another store)", refusal)
	case refusal.Region != "" && refusal.Region != s.region:
		return fmt.Errorf("%w (the bucket's region is %s, and the store's is %s)", refusal, refusal.Region, s.region)
	case refusal.Code == minio.NoSuchKey:
		return fmt.Errorf("%w (check the endpoint, and the bucket's name)", refusal)
	}
	return refusal
}

// missing is explain for a request about an object that may not be there. To an upload
// or a listing, the same answer means that the request went to the wrong place.
func (s *s3Store) missing(key string, err error) error {
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return fmt.Errorf("%s: %w", key, ErrNotFound)
	}
	return s.explain(err)
}

// retryThrottled outlasts the second in which R2 takes no second write of a key.
// The client's own pauses between tries are random, and may add up to less.
func retryThrottled(ctx context.Context, write func() error) error {
	throttled := func(err error) bool { return minio.ToErrorResponse(err).StatusCode == http.StatusTooManyRequests }
	return retry.Policy{Tries: 5, Pause: time.Second, If: throttled}.Do(ctx, write)
}

func (s *s3Store) Put(ctx context.Context, key string, data []byte) error {
	// A plain body with its MD5: several services refuse, or corrupt, chunked signing.
	sum := md5.Sum(data)
	return s.explain(retryThrottled(ctx, func() error {
		_, err := s.client.PutObject(ctx, s.bucket, s.key(key), bytes.NewReader(data), int64(len(data)),
			base64.StdEncoding.EncodeToString(sum[:]), "", minio.PutObjectOptions{DisableContentSha256: true})
		return err
	}))
}

func (s *s3Store) Get(ctx context.Context, key string, buffer []byte) (data []byte, err error) {
	for range 3 { // the client tries again only until the body begins
		body, info, _, getErr := s.client.GetObject(ctx, s.bucket, s.key(key), minio.GetObjectOptions{})
		if getErr != nil {
			return nil, s.missing(key, getErr)
		}
		data, err = readObject(body, info.Size, buffer)
		_ = body.Close()
		if err == nil || ctx.Err() != nil {
			break
		}
	}
	return data, err
}

func (s *s3Store) Stat(ctx context.Context, key string) (Object, error) {
	info, err := s.client.StatObject(ctx, s.bucket, s.key(key), minio.StatObjectOptions{})
	return Object{Name: path.Base(key), Size: info.Size, Modified: info.LastModified}, s.missing(key, err)
}

func (s *s3Store) List(ctx context.Context, dir string) (objects []Object, err error) {
	prefix, seen := strings.TrimPrefix(s.key(dir)+"/", "/"), map[string]bool{}
	for object := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: prefix, UseV1: s.listV1}) {
		if object.Err != nil {
			return nil, s.explain(object.Err)
		}
		name, folder := strings.CutSuffix(strings.TrimPrefix(object.Key, prefix), "/")
		if seen[object.Key] {
			return nil, errors.New("the listing repeats itself")
		}
		seen[object.Key] = true
		if name != "" {
			objects = append(objects, Object{Name: name, Folder: folder, Size: object.Size, Modified: object.LastModified})
		}
	}
	// A cancelled listing just ends, and a part must not pass for the whole.
	return objects, ctx.Err()
}

// Delete is one request for each key: a batch needs a checksum on which the services disagree.
func (s *s3Store) Delete(ctx context.Context, key string) error {
	err := retryThrottled(ctx, func() error { return s.client.RemoveObject(ctx, s.bucket, s.key(key), minio.RemoveObjectOptions{}) })
	if err = s.missing(key, err); !errors.Is(err, ErrNotFound) {
		return err
	}
	return nil
}

func (s *s3Store) Close() error {
	if s.own != nil {
		s.own.CloseIdleConnections()
	}
	return nil
}
