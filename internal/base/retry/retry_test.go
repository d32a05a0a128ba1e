package retry

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestDo(t *testing.T) {
	never := func(error) bool { return false }
	for name, c := range map[string]struct {
		policy          Policy
		failures, tries int
		took            time.Duration
		want            error
	}{
		"success ends it":        {Policy{Pause: time.Second}, 2, 3, 2 * time.Second, nil},
		"tries run out":          {Policy{Tries: 3, Pause: time.Second}, 99, 3, 2 * time.Second, io.EOF},
		"one try":                {Policy{Tries: 1, Pause: time.Second}, 99, 1, 0, io.EOF},
		"pauses double":          {Policy{Pause: time.Second, MaxPause: 3 * time.Second}, 4, 5, 9 * time.Second, nil},
		"a permanent error":      {Policy{Pause: time.Second, If: never}, 99, 1, 0, io.EOF},
		"the context ends first": {Policy{Pause: 25 * time.Second}, 99, 3, time.Minute, context.DeadlineExceeded},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			began, tries := time.Now(), 0
			err := c.policy.Do(ctx, func() error {
				tries++
				if tries <= c.failures {
					return io.EOF
				}
				return nil
			})
			if !errors.Is(err, c.want) || tries != c.tries || time.Since(began) != c.took {
				t.Errorf("%s: %v after %d tries and %v", name, err, tries, time.Since(began))
			}
		})
	}
}
