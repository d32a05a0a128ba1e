package monitor

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	day = 24 * time.Hour
	// remindEvery is how often a lasting fault is told.
	remindEvery = 7 * day
)

// announcer says things, and remembers what it has said across restarts.
type announcer struct {
	Options

	// unsaved are the marks that the ledger would not take: a full disk must not flood the chat.
	mu      sync.Mutex
	unsaved map[string]time.Time
}

func newAnnouncer(options Options) *announcer {
	return &announcer{Options: options, unsaved: map[string]time.Time{}}
}

// key names a mark in the ledger. Keys are stored, so a changed one would repeat its warning or its renewal after an upgrade.
func key(parts ...any) string {
	name := "upkeep"
	for _, part := range parts {
		name += fmt.Sprint("/", part)
	}
	return name
}

func (v *announcer) marked(key string) time.Time {
	v.mu.Lock()
	at, ok := v.unsaved[key]
	v.mu.Unlock()
	if ok {
		return at
	}
	return v.Env.Ledger.Marked(key)
}

func (v *announcer) isMarked(key string) bool { return !v.marked(key).IsZero() }

// markedWithin does not count a mark from the future: the clock was wrong then.
func (v *announcer) markedWithin(key string, d time.Duration) bool {
	return v.Env.Now().Sub(v.marked(key)).Abs() < d
}

func (v *announcer) mark(key string) { v.set(key, v.Env.Now()) }

func (v *announcer) unmark(key string) {
	if v.isMarked(key) {
		v.set(key, time.Time{})
	}
}

func (v *announcer) set(key string, at time.Time) {
	err := v.Env.Ledger.Mark(key, at)
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.unsaved, key)
	if err != nil {
		maps.DeleteFunc(v.unsaved, func(_ string, old time.Time) bool { return at.Sub(old) > remindEvery })
		v.unsaved[key] = at
	}
}

func (v *announcer) say(label string, body event.Body) {
	v.Tell(label, event.Event{Time: v.Env.Now(), Body: body})
}

// once warns, unless all the keys are marked. It marks them afterwards: a crash in between repeats a warning and loses none.
func (v *announcer) once(label string, m *msg.Message, keys ...string) {
	if fresh := slices.DeleteFunc(keys, v.isMarked); len(fresh) > 0 {
		v.say(label, &event.Warning{Message: m})
		for _, key := range fresh {
			v.mark(key)
		}
	}
}

// remind warns of a lasting fault, at most every remindEvery. The message's code and the details identify the fault.
func (v *announcer) remind(label string, m *msg.Message, details ...any) {
	if key := key(append([]any{m.Code, label}, details...)...); !v.markedWithin(key, remindEvery) {
		v.say(label, &event.Warning{Message: m})
		v.mark(key)
	}
}

// stepOf returns the last of the falling steps that the time left has reached.
func stepOf(left time.Duration, steps ...time.Duration) (step time.Duration, reached bool) {
	for _, s := range steps {
		if left <= s {
			step, reached = s, true
		}
	}
	return step, reached
}
