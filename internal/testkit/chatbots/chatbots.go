// Package chatbots has stand-ins for the chat services that snipe takes commands from. They follow the vendors' documents and SDKs, traps included.
package chatbots

import (
	"encoding/json"
	"image/png"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// Sent is what a bot has sent: a text with its buttons, or a picture.
type Sent struct {
	At       time.Time
	To, Text string
	// Buttons has each button's data under its label.
	Buttons map[string]string
	Picture bool
}

// Outbox records what a bot sends.
type Outbox struct {
	mu   sync.Mutex
	sent []Sent
}

func (o *Outbox) add(sent Sent) {
	o.mu.Lock()
	defer o.mu.Unlock()
	sent.At = time.Now()
	o.sent = append(o.sent, sent)
}

// Sent returns all of it, oldest first.
func (o *Outbox) Sent() []Sent {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.sent)
}

// With returns the messages that have those words.
func (o *Outbox) With(words string) []Sent {
	return slices.DeleteFunc(o.Sent(), func(sent Sent) bool { return !strings.Contains(sent.Text, words) })
}

// hasPicture reports whether a form has a PNG in that field.
func hasPicture(r *http.Request, field string) bool {
	file, _, err := r.FormFile(field)
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = png.Decode(file)
	return err == nil
}

// object is JSON of a service's, written where it is sent.
type object = map[string]any

func reply(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have left
}
