package chat

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/gpu-snipe/snipe/internal/atomicfile"
	"github.com/gpu-snipe/snipe/notifier"
)

// letter is a message that waits.
type letter struct {
	notifier.Message
	Queued time.Time `json:"queued"`
}

// backlog is all that is remembered of a channel. It holds no secret of the channel's.
type backlog struct {
	Letters []letter `json:"letters,omitempty"`
	// Sent are the times of the tries that still count against a quota.
	Sent []time.Time `json:"sent,omitempty"`
	// NotBefore is the end of a pause, or of another sender's try.
	NotBefore time.Time `json:"not_before,omitzero"`
	// Trying is set in the second case.
	Trying bool `json:"trying,omitempty"`
	// Failures counts the tries in a row that failed.
	Failures int `json:"failures,omitempty"`
}

// outbox keeps a channel's backlog in a file that all of the user's processes share, and in memory if it cannot.
type outbox struct {
	mu      sync.Mutex
	path    string
	backlog backlog
	// unsaved is set while memory has more than the file.
	unsaved bool
}

// openOutbox names the file after the channel's address, so that two names for one robot share its quota.
func openOutbox(dir string, config notifier.Config) *outbox {
	if dir == "" {
		return &outbox{unsaved: true}
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", append([]string{config.URL, config.Secret, config.To}, config.Command...)))
	return &outbox{path: filepath.Join(dir, fmt.Sprintf("%x.v1.json", sum[:12]))}
}

// update changes the backlog, and reports whether it will outlast this process.
func (o *outbox) update(change func(*backlog)) (durable bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	lock := flock.New(o.path + ".lock")
	if o.path == "" || os.MkdirAll(filepath.Dir(o.path), 0o700) != nil || lock.Lock() != nil {
		change(&o.backlog)
		o.unsaved = true
		return false
	}
	defer lock.Close()
	before, _ := os.ReadFile(o.path) // one that is missing or damaged is empty
	if !o.unsaved {
		o.backlog = backlog{}
		_ = json.Unmarshal(before, &o.backlog)
	}
	change(&o.backlog)
	after, err := json.Marshal(o.backlog)
	if err == nil && !bytes.Equal(before, after) {
		err = atomicfile.Write(o.path, after)
	}
	o.unsaved = err != nil
	return !o.unsaved
}

const (
	mostLetters = 200
	// shelfLife outlasts a pause for a day's quota.
	shelfLife = 48 * time.Hour
)

// expire drops the letters that are too old or too many, and returns their number.
func (b *backlog) expire(now time.Time) int {
	had := len(b.Letters)
	b.Letters = slices.DeleteFunc(b.Letters[max(had-mostLetters, 0):], func(l letter) bool { return now.Sub(l.Queued) > shelfLife })
	return had - len(b.Letters)
}

// room returns how many tries the quotas allow now, or else how long it is until they allow one.
func (b *backlog) room(quotas []notifier.Quota, now time.Time) (tries int, wait time.Duration) {
	tries, longest := math.MaxInt, time.Duration(0)
	for i, at := range b.Sent {
		if at.After(now) { // the clock was set back
			b.Sent[i] = now
		}
	}
	for _, quota := range quotas {
		counted := slices.DeleteFunc(slices.Clone(b.Sent), func(at time.Time) bool { return now.Sub(at) >= quota.Per })
		if tries, longest = min(tries, quota.Count-len(counted)), max(longest, quota.Per); len(counted) >= quota.Count {
			wait = max(wait, counted[len(counted)-quota.Count].Add(quota.Per).Sub(now))
		}
	}
	b.Sent = slices.DeleteFunc(b.Sent, func(at time.Time) bool { return now.Sub(at) >= longest })
	return tries, wait
}
