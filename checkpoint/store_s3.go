package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

type s3Store struct {
	client         minio.Core
	bucket, prefix string
	listV1         bool
}

// vendor is what a service needs beyond plain S3. The pattern's group is the region.
type vendor struct {
	host    *regexp.Regexp
	virtual bool // refuses the bucket in the path, and minio-go does not know that
	listV1  bool
}

var vendors = []vendor{
	{host: regexp.MustCompile(`^(?:s3\.)?oss-([a-z0-9-]+?)(?:-internal)?\.aliyuncs\.com$`), virtual: true},
	{host: regexp.MustCompile(`^cos\.([a-z0-9-]+)\.myqcloud\.com$`), virtual: true, listV1: true},
	{host: regexp.MustCompile(`^obs\.([a-z0-9-]+)\.myhuaweicloud\.com$`), virtual: true, listV1: true},
	{host: regexp.MustCompile(`^s3\.([a-z0-9-]+)\.(?:amazonaws|backblazeb2)\.com$`)},
}

func openS3(bucket, prefix string, config StoreConfig) (Store, error) {
	if config.AccessKey == "" || config.SecretKey == "" {
		return nil, errors.New("an s3 store needs access_key and secret_key")
	}
	endpoint := cmp.Or(config.Endpoint, "s3.amazonaws.com")
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Host == "" || strings.Trim(u.Path, "/") != "" {
		return nil, errors.New("the endpoint must be a scheme and a host, such as https://oss-cn-hangzhou.aliyuncs.com")
	}

	store, host := &s3Store{bucket: bucket, prefix: prefix}, u.Host
	options := &minio.Options{
		Creds:      credentials.NewStaticV4(config.AccessKey, config.SecretKey, config.SessionToken),
		Secure:     u.Scheme != "http",
		Region:     cmp.Or(config.Region, "us-east-1"),
		Transport:  config.Transport,
		MaxRetries: 4,
	}
	for _, v := range vendors {
		// Consoles show the endpoint with the bucket in front, and people paste that.
		bare := strings.TrimPrefix(u.Host, bucket+".")
		if match := v.host.FindStringSubmatch(bare); match != nil {
			host, options.Region, store.listV1 = bare, cmp.Or(config.Region, match[1]), v.listV1
			if v.virtual {
				options.BucketLookup = minio.BucketLookupDNS
			}
		}
	}
	store.client.Client, err = minio.New(host, options)
	return store, err
}

func (s *s3Store) key(key string) string { return path.Join(s.prefix, key) }

func (s *s3Store) Put(ctx context.Context, key string, data []byte) error {
	// A plain body with its MD5: several services refuse, or corrupt, chunked signing.
	options := minio.PutObjectOptions{SendContentMd5: true, DisableContentSha256: true, DisableMultipart: true}
	_, err := s.client.Client.PutObject(ctx, s.bucket, s.key(key), bytes.NewReader(data), int64(len(data)), options)
	return err
}

func (s *s3Store) Get(ctx context.Context, key string) ([]byte, error) {
	body, info, _, err := s.client.GetObject(ctx, s.bucket, s.key(key), minio.GetObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil, fmt.Errorf("%s: %w", key, ErrNotFound)
	} else if err != nil {
		return nil, err
	}
	defer body.Close()
	data := bytes.NewBuffer(make([]byte, 0, min(max(info.Size, 0), pieceSize)+bytes.MinRead))
	_, err = data.ReadFrom(io.LimitReader(body, maxManifestSize))
	return data.Bytes(), err
}

func (s *s3Store) List(ctx context.Context, dir string) ([]string, error) {
	var names []string
	prefix, seen := s.key(dir)+"/", map[string]bool{}
	for object := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: prefix, UseV1: s.listV1}) {
		if object.Err != nil {
			return nil, object.Err
		}
		if seen[object.Key] {
			return nil, errors.New("the listing repeats itself")
		}
		seen[object.Key] = true
		if name := strings.TrimPrefix(object.Key, prefix); name != "" && !strings.Contains(name, "/") {
			names = append(names, name)
		}
	}
	// A cancelled listing just ends, and a part must not pass for the whole.
	return names, ctx.Err()
}

func (s *s3Store) Delete(ctx context.Context, key string) error {
	return s.client.RemoveObject(ctx, s.bucket, s.key(key), minio.RemoveObjectOptions{})
}
