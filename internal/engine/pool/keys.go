package pool

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"strconv"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/retry"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// keys looks after the key to the secrets of a machine that may wake, which keeps them on its disk, encrypted.
type keys struct{ *holding }

func (r *rented) keys() keys { return keys{r.h} }

// own returns the attempt's key. Each has its own, so that one machine learns nothing of another's.
func (k keys) own() []byte {
	j := &k.run.Job
	if j.Key == nil { // the run was reopened, or begun by the first release
		j.Key = protocol.NewKey()
		k.log.CheckWrite(k.env.Ledger.Files().SavePrivate(k.run.ID, j.Private))
	}
	key, _ := hkdf.Key(sha256.New, j.Key, nil, strconv.Itoa(k.attempt.Number), protocol.KeySize) // it fails only for other lengths
	return key
}

// give lets a woken agent go on, if the run still counts on it.
func (k keys) give(ctx context.Context, client agent.Client, facts protocol.Facts) error {
	if !facts.NeedsKey || k.lease.Lost || k.lease.Rebooted || k.run.Outcome != nil {
		return nil
	}
	return client.GiveKey(ctx, k.own())
}

// revoke deletes the key from the store, which leaves nothing usable on a disk that is kept.
func (k keys) revoke(ctx context.Context) {
	l, notes := k.lease, k.work.Store.Notes(k.attempt)
	if !l.Wakes || l.Boot == "" || notes == nil {
		return
	}
	policy := retry.Policy{Tries: 3, Pause: attempt.StoreTimeout, If: func(error) bool { return !l.Delete }}
	if err := policy.Do(ctx, func() error { return notes.RevokeKey(ctx) }); err != nil && ctx.Err() == nil && !l.Delete {
		k.log.Warn(msg.KeyNotRevoked.With("instance", l.Instance, "detail", err, "run", k.run.ID, "attempt", k.attempt.Number))
	}
}
