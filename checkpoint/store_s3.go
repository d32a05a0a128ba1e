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
	// own is the transport, if it is not the caller's.
	own *http.Transport
}

// vendor is what a service needs beyond plain S3. The pattern's group is the region.
type vendor struct {
	host    *regexp.Regexp
	virtual bool // refuses the bucket in the path, and minio-go does not know that
	listV1  bool
	region  string // if the host names none
}

var vendors = []vendor{
	{host: regexp.MustCompile(`^(?:s3\.)?oss-([a-z0-9-]+?)(?:-internal)?\.aliyuncs\.com$`), virtual: true},
	{host: regexp.MustCompile(`^cos\.([a-z0-9-]+)\.myqcloud\.com$`), virtual: true, listV1: true},
	{host: regexp.MustCompile(`^obs\.([a-z0-9-]+)\.myhuaweicloud\.com$`), virtual: true, listV1: true},
	{host: regexp.MustCompile(`^[0-9a-f]+(?:\.[a-z]+)?\.r2\.cloudflarestorage\.com()$`), region: "auto"},
	{host: regexp.MustCompile(`^s3\.([a-z0-9-]+)\.backblazeb2\.com$`)},
	{host: regexp.MustCompile(`^s3[.-]([a-z0-9-]+)\.qiniucs\.com$`)},
	{host: regexp.MustCompile(`^s3[.-](?:dualstack\.)?([a-z0-9-]+)\.amazonaws\.com(?:\.cn)?$`)},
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
		MaxRetries: 6, // enough to outlast the second in which R2 takes no second write of a key
	}
	if config.Transport == nil {
		if store.own, err = minio.DefaultTransport(options.Secure); err != nil {
			return nil, err
		}
		store.own.MaxIdleConnsPerHost, config.Transport = 2*transfers, store.own
	}
	options.Transport = pacedTransport{newPacer(config.Bandwidth), config.Transport}
	for _, v := range vendors {
		// Consoles show the endpoint with the bucket in front, and people paste that.
		bare := strings.TrimPrefix(u.Host, bucket+".")
		if match := v.host.FindStringSubmatch(bare); match != nil {
			host, options.Region, store.listV1 = bare, cmp.Or(config.Region, match[1], v.region), v.listV1
			if v.virtual {
				options.BucketLookup = minio.BucketLookupDNS
			}
		}
	}
	store.client.Client, err = minio.New(host, options)
	return store, err
}

func (s *s3Store) key(key string) string { return path.Join(s.prefix, key) }

// explain tells a missing key, and adds the remedy to a refusal whose own words do not give it.
func explain(key string, err error) error {
	switch minio.ToErrorResponse(err).Code {
	case minio.NoSuchKey:
		return fmt.Errorf("%s: %w", key, ErrNotFound)
	case "PublicEndpointForbidden":
		return fmt.Errorf("%w (newer Aliyun accounts cannot use a mainland bucket's public endpoint: use a bucket outside the mainland, or another store)", err)
	}
	return err
}

func (s *s3Store) Put(ctx context.Context, key string, data []byte) error {
	// A plain body with its MD5: several services refuse, or corrupt, chunked signing.
	sum := md5.Sum(data)
	_, err := s.client.PutObject(ctx, s.bucket, s.key(key), bytes.NewReader(data), int64(len(data)),
		base64.StdEncoding.EncodeToString(sum[:]), "", minio.PutObjectOptions{DisableContentSha256: true})
	return explain(key, err)
}

func (s *s3Store) Get(ctx context.Context, key string, buffer []byte) (data []byte, err error) {
	for range 3 { // the client tries again only until the body begins
		body, info, _, getErr := s.client.GetObject(ctx, s.bucket, s.key(key), minio.GetObjectOptions{})
		if getErr != nil {
			return nil, explain(key, getErr)
		}
		data, err = readObject(body, info.Size, buffer)
		if _ = body.Close(); err == nil || ctx.Err() != nil {
			break
		}
	}
	return data, err
}

func (s *s3Store) Stat(ctx context.Context, key string) (Object, error) {
	info, err := s.client.StatObject(ctx, s.bucket, s.key(key), minio.StatObjectOptions{})
	return Object{Name: path.Base(key), Size: info.Size, Modified: info.LastModified}, explain(key, err)
}

func (s *s3Store) List(ctx context.Context, dir string) (objects []Object, err error) {
	prefix, seen := strings.TrimPrefix(s.key(dir)+"/", "/"), map[string]bool{}
	for object := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: prefix, UseV1: s.listV1}) {
		if object.Err != nil {
			return nil, explain(dir, object.Err)
		}
		name, folder := strings.CutSuffix(strings.TrimPrefix(object.Key, prefix), "/")
		if seen[object.Key] {
			return nil, errors.New("the listing repeats itself")
		}
		if seen[object.Key] = true; name != "" {
			objects = append(objects, Object{Name: name, Folder: folder, Size: object.Size, Modified: object.LastModified})
		}
	}
	// A cancelled listing just ends, and a part must not pass for the whole.
	return objects, ctx.Err()
}

// Delete is one request for each key: a batch needs a checksum on which the services disagree.
func (s *s3Store) Delete(ctx context.Context, key string) error {
	if err := explain(key, s.client.RemoveObject(ctx, s.bucket, s.key(key), minio.RemoveObjectOptions{})); !errors.Is(err, ErrNotFound) {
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
