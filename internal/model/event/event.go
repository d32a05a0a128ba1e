// Package event is the one stream that the terminal, --json, the ledger and the chat all render.
// The names of its types and JSON fields are a public contract.
package event

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// Event is one thing that happened. In JSON the body's fields stand beside the others.
type Event struct {
	Time    time.Time
	Run     string
	Attempt int
	Body    Body
}

// Body is a pointer to one of this package's event types.
type Body interface {
	Type() string
	// Text words the event for people.
	Text(msg.Lang) string
}

type envelope struct {
	Time    time.Time `json:"time"`
	Run     string    `json:"run"`
	Attempt int       `json:"attempt,omitempty"`
	Type    string    `json:"type"`
}

// MarshalJSON implements [json.Marshaler].
func (e Event) MarshalJSON() ([]byte, error) {
	head, err := json.Marshal(envelope{e.Time, e.Run, e.Attempt, e.Body.Type()})
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(e.Body)
	if err != nil || string(body) == "{}" {
		return head, err
	}
	return bytes.Join([][]byte{head[:len(head)-1], body[1:]}, []byte(",")), nil
}

// UnmarshalJSON implements [json.Unmarshaler]. A type from a newer snipe becomes a notice.
func (e *Event) UnmarshalJSON(data []byte) error {
	var head envelope
	if err := json.Unmarshal(data, &head); err != nil {
		return err
	}
	*e = Event{Time: head.Time, Run: head.Run, Attempt: head.Attempt}
	for _, body := range emptyBodies() {
		if body.Type() == head.Type {
			e.Body = body
			return json.Unmarshal(data, body)
		}
	}
	e.Body = &Notice{&msg.Message{Code: head.Type}}
	return nil
}

func emptyBodies() []Body {
	return []Body{
		&Notice{&msg.Message{}}, &Warning{&msg.Message{}}, &Error{&msg.Message{}}, &GaveUp{&msg.Message{}}, &Lost{&msg.Message{}},
		&Poll{}, &Waiting{}, &Offer{}, &Ordered{}, &Acquired{}, &Verified{}, &Rejected{}, &Progress{}, &Started{}, &Log{},
		&Checkpoint{}, &Saving{}, &Finished{}, &Stopped{}, &Billing{}, &Bid{}, &Woke{}, &Plan{}, &InStock{}, &Sweep{}, &Trial{}, &Report{},
	}
}

// Ephemeral reports whether an event is only shown, and not kept in the ledger.
func Ephemeral(body Body) bool {
	switch body.(type) {
	case *Log, *Progress, *Sweep:
		return true
	}
	return false
}
