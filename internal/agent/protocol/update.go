package protocol

import (
	"encoding/json"
	"math"

	"github.com/gpu-snipe/snipe/internal/model/event"
)

// Offsets are positions in an attempt's log and events.
type Offsets struct {
	Log    int64 `json:"log"`
	Events int64 `json:"events"`
}

// NoLog is the offset that asks for events only.
const NoLog = math.MaxInt64

// Update is some output, one event, or the metrics. An empty one shows that there is nothing new.
// Output ends at Next.Log, so a piece that begins past the end of the one before shows where the log was cut.
type Update struct {
	Log   []byte       `json:"log,omitempty"`
	Event *event.Event `json:"event,omitempty"`
	// Metrics is the whole of [MetricsFile].
	Metrics json.RawMessage `json:"metrics,omitempty"`
	// Told is set if the agent has told the chat of the event.
	Told bool `json:"told,omitempty"`
	// Next is where to go on after this update.
	Next Offsets `json:"next"`
	// Gone is set on the last update if the agent no longer runs. CrashOutput is the start of its own log.
	Gone        bool   `json:"gone,omitempty"`
	CrashOutput string `json:"crash_output,omitempty"`
}

// LogOffset is where the update's output begins.
func (u Update) LogOffset() int64 { return u.Next.Log - int64(len(u.Log)) }

// Quiet reports whether the update only says that there is nothing new.
func (u Update) Quiet() bool {
	return len(u.Log) == 0 && u.Event == nil && len(u.Metrics) == 0 && !u.Gone
}
