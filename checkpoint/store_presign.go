package checkpoint

import (
	"context"
	"time"
)

// LongestPresign is the longest that S3 lets a presigned URL work.
const LongestPresign = 7 * 24 * time.Hour

// Presigner is a [Store] that can let someone without its keys read one object.
type Presigner interface {
	// PresignGet returns a URL that gives the object for that long, or until it is deleted. It makes no request.
	PresignGet(ctx context.Context, key string, lasts time.Duration) (string, error)
}

func (s *s3Store) PresignGet(ctx context.Context, key string, lasts time.Duration) (string, error) {
	address, err := s.client.PresignedGetObject(ctx, s.bucket, s.key(key), lasts, nil)
	if err != nil {
		return "", err
	}
	return address.String(), nil
}
