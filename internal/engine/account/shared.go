package account

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	turnPoll = 50 * time.Millisecond
	// turnTimeout is longer than a wait for the rate limit. Whoever keeps a turn that long may have been suspended.
	turnTimeout = 90 * time.Second
)

// Question is something that several processes may want to ask of one account. They take turns at asking, and
// leave the answer in the ledger for each other. If that fails, each asks for itself.
type Question struct {
	account *Account
	key     string
}

// Question returns the question of that name.
func (a *Account) Question(name string) Question {
	sum := sha256.Sum256([]byte(a.Limiter.Account + "\n" + name))
	return Question{a, hex.EncodeToString(sum[:12])}
}

// Turn waits until no other process is asking, or until answered, which may be nil, reports that there is no need to.
// The caller must call end, unless there is an error.
func (q Question) Turn(ctx context.Context, answered func() bool) (end func(), err error) {
	stuck := &q.account.stuckTurns
	for began := time.Now(); ; {
		turn, err := q.account.Limiter.Ledger.Requests().TryTurn(q.key)
		// Check for an answer only after trying the lock: the process that had the turn may have left one just before releasing it.
		done := answered != nil && answered()
		if turn != nil {
			stuck.Delete(q.key)
			return func() { _ = turn.Close() }, nil // it ends with the process at the latest
		}
		if time.Since(began) >= turnTimeout {
			stuck.Store(q.key, true)
		}
		if _, givenUp := stuck.Load(q.key); done || givenUp || err != nil {
			return func() {}, nil //nolint:nilerr // without a turn, this process asks for itself
		}
		if err := clock.Sleep(ctx, turnPoll); err != nil {
			return nil, err
		}
	}
}

// Read decodes the latest answer into value, if it was asked for at or after since.
func (q Question) Read(since time.Time, value any) (ledger.Answer, bool) {
	answer, ok := q.account.Limiter.Ledger.Requests().Answer(q.key, since, q.account.Limiter.Now())
	return answer, ok && json.Unmarshal(answer.Value, value) == nil
}

// Publish leaves an answer that has just come for the other processes. It returns the answer's id, or 0 if that fails.
// A [provider.Secret] in it is masked.
func (q Question) Publish(asked time.Time, value any) int64 {
	encoded, err := json.Marshal(value)
	if err != nil {
		return 0
	}
	id, _ := q.account.Limiter.Ledger.Requests().PutAnswer(q.key, ledger.Answer{Asked: asked, Came: q.account.Limiter.Now(), Value: encoded})
	return id
}

// Share is [Ask], unless any process has asked the same since maxAge before this call. Only an answer that keep approves is shared; nil approves all.
// It is for preflight: an order is never reconciled, nor a stop confirmed, from a shared answer.
func Share[T any](ctx context.Context, q Question, maxAge time.Duration, call func(context.Context) (T, error), keep func(T) bool) (value T, err error) {
	now, answered := q.account.Limiter.Now, false
	since := now().Add(-maxAge)
	end, err := q.Turn(ctx, func() bool {
		_, answered = q.Read(since, &value)
		return answered
	})
	if err != nil {
		return value, err
	}
	defer end()
	if answered {
		return value, nil
	}
	asked := now()
	value, err = Ask(ctx, q.account, call)
	if err == nil && (keep == nil || keep(value)) {
		q.Publish(asked, value)
	}
	return value, err
}

// WithCatalogues runs a call that reads the driver's catalogues, one process at a time. The first then fills the cache for the rest.
func WithCatalogues[T any](ctx context.Context, a *Account, call func(context.Context) (T, error)) (value T, err error) {
	end, err := a.Question("catalogues").Turn(ctx, nil)
	if err != nil {
		return value, err
	}
	defer end()
	return call(ctx)
}

// WithoutPasswords returns a copy of a listing that is fit to be shared.
func WithoutPasswords(instances []provider.Claim) []provider.Claim {
	instances = slices.Clone(instances)
	for i := range instances {
		instances[i].Login.Password = ""
	}
	return instances
}
