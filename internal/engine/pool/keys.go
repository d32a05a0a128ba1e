package pool

import (
	"context"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"strconv"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// A machine that may wake keeps the job's secrets on its disk, encrypted. This file looks after the key to them.

func newKey() []byte {
	key := make([]byte, agent.KeySize)
	_, _ = rand.Read(key) // it never fails
	return key
}

// attemptKey returns the live attempt's key. Each has its own, so that one machine learns nothing of another's.
func (c *controller) attemptKey() []byte {
	if c.Job.Key == nil { // the run was reopened, or begun by the first release
		c.Job.Key = newKey()
		c.checkWrite(c.env.Ledger.SavePrivate(c.ID, c.Job.Private))
	}
	key, _ := hkdf.Key(sha256.New, c.Job.Key, nil, strconv.Itoa(c.Live().Number), agent.KeySize) // it fails only for other lengths
	return key
}

// giveKey lets a woken agent go on, if the run still counts on it.
func (c *controller) giveKey(ctx context.Context, facts agent.Facts) error {
	if a := c.Live(); !facts.NeedsKey || c.peeking || a.Lost || a.Rebooted || c.Outcome != nil {
		return nil
	}
	return c.client().GiveKey(ctx, c.attemptKey())
}

// revokeKey deletes the live attempt's key from the store, which leaves nothing usable on a disk that is kept.
func (c *controller) revokeKey(ctx context.Context) {
	const tries = 3
	a, notes := c.Attempt(), c.notes()
	if !a.Wakes || a.Boot == "" || notes == nil {
		return
	}
	for try := 1; ; try++ {
		err := notes.RevokeKey(ctx)
		if err == nil || ctx.Err() != nil || a.Release {
			return
		}
		if try == tries {
			c.warn(msg.KeyNotRevoked.With("instance", a.Instance, "detail", err, "run", c.ID, "attempt", a.Number))
			return
		}
		_ = clock.Sleep(ctx, storePatience) // the next call meets the context
	}
}

// dropSecrets deletes a closed run's secrets from this computer. One that the user may have go on keeps what its job needs.
func (c *controller) dropSecrets() {
	if !mayGoOnAgain(c.State) {
		c.checkWrite(c.env.Ledger.DropPrivate(c.ID))
		return
	}
	c.Job.Key = nil
	c.checkWrite(c.env.Ledger.SavePrivate(c.ID, c.Job.Private))
}
