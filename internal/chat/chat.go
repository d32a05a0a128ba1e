// Package chat tells people's groups about the events that they would want to be woken for.
// Telling never waits for a webhook.
package chat

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/notifier"
)

// Channel is a configured group.
type Channel struct {
	Name string `json:"name"`
	notifier.Config
	// Events are the types of event to tell; empty means all.
	Events []string `json:"events,omitempty"`
	// PerDay replaces the service's daily quota, unless it is 0.
	PerDay int `json:"per_day,omitempty"`
	// Buttons is set if the daemon takes commands there, so that a message about a run can offer some.
	Buttons bool `json:"buttons,omitempty"`
}

// Portable returns the channels that another machine can use: a command is this computer's.
func Portable(channels []Channel) []Channel {
	return slices.DeleteFunc(slices.Clone(channels), func(c Channel) bool { return len(c.Command) > 0 })
}

// Only returns the channels with no other events than those. One that is left with none is dropped.
func Only(channels []Channel, events ...string) (narrowed []Channel) {
	for _, c := range channels {
		own := c.Events
		c.Events = slices.DeleteFunc(slices.Clone(events), func(e string) bool { return len(own) > 0 && !slices.Contains(own, e) })
		if len(c.Events) > 0 {
			narrowed = append(narrowed, c)
		}
	}
	return narrowed
}

// Options are the same for all channels of a sender.
type Options struct {
	// Label names the run in each message.
	Label     string
	Lang      msg.Lang
	Transport http.RoundTripper
	Now       func() time.Time
	// Outbox is the folder in which messages wait. Without it they wait in memory.
	Outbox string
	// Failed is told of messages that were given up, or are long overdue.
	Failed func(*msg.Message)
}

// Prefix starts every message, so that it can be a robot's keyword.
const Prefix = "[snipe]"

// Sender has a lane for each channel, so that a dead one holds up no other.
type Sender struct {
	options Options
	lanes   []*lane
	workers sync.WaitGroup
	abandon context.CancelFunc
}

// Open starts a sender, which must be closed. It also delivers what others have left in the outbox for these channels.
func Open(channels []Channel, options Options) *Sender {
	ctx, cancel := context.WithCancel(context.Background())
	s := &Sender{options: options, abandon: cancel}
	for _, channel := range channels {
		channel.Transport, channel.Now = options.Transport, options.Now
		opened, err := notifier.New(channel.Config)
		if err != nil {
			options.Failed(msg.NotifyFailed.With("channel", channel.Name, "detail", err))
			continue
		}
		l := &lane{to: channel, Options: &s.options, channel: opened, outbox: openOutbox(options.Outbox, channel.Config), wake: make(chan struct{}, 1), closing: make(chan time.Time, 1)}
		s.lanes = append(s.lanes, l)
		s.workers.Go(func() { l.run(ctx) })
	}
	return s
}

// Tell queues a message about e, if e is worth one. The notes that are not nil follow its text.
func (s *Sender) Tell(e event.Event, notes ...*msg.Message) { s.TellAs(s.options.Label, e, notes...) }

// TellAs is Tell under another label.
func (s *Sender) TellAs(label string, e event.Event, notes ...*msg.Message) {
	s.queue(label, e, nil, notes)
}

// Show is Tell with a picture, which may be nil.
func (s *Sender) Show(e event.Event, picture []byte, notes ...*msg.Message) {
	s.queue(s.options.Label, e, picture, notes)
}

func (s *Sender) queue(label string, e event.Event, picture []byte, notes []*msg.Message) {
	priority, worth := priorityOf(e.Body)
	if !worth {
		return
	}
	lang := s.options.Lang
	lines := []string{fmt.Sprintf("%s %s: %s", Prefix, label, e.Body.Text(lang))}
	for _, note := range notes {
		if note != nil {
			lines = append(lines, note.In(lang))
		}
	}
	if finished, ok := e.Body.(*event.Finished); ok && finished.Tail != "" {
		lines = append(lines, msg.LogTail.With("tail", finished.Tail).In(lang))
	}
	encoded, _ := json.Marshal(e) // on an error, the text is sent without the event
	message := notifier.Message{
		ID:   fmt.Sprintf("%s-%s-%d-%08x", e.Run, e.Body.Type(), e.Time.UnixNano(), crc32.ChecksumIEEE(encoded)),
		Text: strings.Join(lines, "\n"), Priority: priority, Event: encoded, Picture: picture,
	}
	for _, l := range s.lanes {
		if message.Buttons = nil; l.to.Buttons {
			message.Buttons = buttonsFor(e, lang)
		}
		if len(l.to.Events) == 0 || slices.Contains(l.to.Events, e.Body.Type()) {
			l.add(message)
		}
	}
}

// Close gives the queued messages that long to leave.
func (s *Sender) Close(timeout time.Duration) {
	for _, l := range s.lanes {
		l.closing <- time.Now().Add(timeout)
	}
	defer s.abandon()
	defer time.AfterFunc(timeout, s.abandon).Stop()
	s.workers.Wait()
}
