package account

import (
	"context"
	"maps"
	"sync"
	"time"
)

// Cache lets runs that begin together in one process share an answer that cannot be stored, such as a driver's search.
// The zero value is ready for use, and a nil one remembers nothing.
type Cache struct{ accounts sync.Map }

// accountCache takes one account's questions, one at a time: the answer to one often fills the cache for the next.
type accountCache struct {
	turn    chan struct{}
	answers map[string]answer
}

type answer struct {
	value any
	at    time.Time
	lasts time.Duration
}

// Recall returns the last minute's answer to a question, or else asks it. The answer is shared, and must not be changed.
func Recall[T any](ctx context.Context, cache *Cache, a *Account, question string, ask func(context.Context) (T, error)) (T, error) {
	return RecallWithin(ctx, cache, a, question, time.Minute, ask)
}

// RecallWithin is [Recall] for an answer that lasts that long.
func RecallWithin[T any](ctx context.Context, cache *Cache, a *Account, question string, lasts time.Duration, ask func(context.Context) (T, error)) (value T, err error) {
	if cache == nil {
		return ask(ctx)
	}
	entry, _ := cache.accounts.LoadOrStore(a.Limiter.Account, &accountCache{turn: make(chan struct{}, 1), answers: map[string]answer{}})
	d, _ := entry.(*accountCache)
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return value, ctx.Err()
	}
	now := a.Limiter.Now() // by the wall clock, or an answer would outlast a laptop's sleep
	maps.DeleteFunc(d.answers, func(_ string, old answer) bool { return now.Sub(old.at).Abs() > old.lasts })
	if known, ok := d.answers[question].value.(T); ok {
		return known, nil
	}
	if value, err = ask(ctx); err == nil {
		d.answers[question] = answer{value, a.Limiter.Now(), lasts}
	}
	return value, err
}
