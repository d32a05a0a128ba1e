// Package chat tells people's groups about the events that they would want to be woken for.
// Telling never waits for a webhook.
package chat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/notifier"
)

// Channel is a configured group.
type Channel struct {
	Name string `json:"name"`
	notifier.Config
}

// Options are the same for all channels of a sender.
type Options struct {
	// Label names the run in each message.
	Label     string
	Lang      msg.Lang
	Transport http.RoundTripper
	Now       func() time.Time
	// Failed is told of each message that was given up.
	Failed func(*msg.Message)
}

// Prefix starts every message, so that it can be a robot's keyword.
const Prefix = "[snipe]"

const (
	queueLength = 32
	retries     = 4
)

// Sender has a queue for each channel, so that a dead one holds up no other.
type Sender struct {
	options Options
	queues  []chan notifier.Message
	workers sync.WaitGroup
	abandon context.CancelFunc
}

// Open starts a sender, which must be closed.
func Open(channels []Channel, options Options) *Sender {
	ctx, cancel := context.WithCancel(context.Background())
	s := &Sender{options: options, abandon: cancel}
	for _, channel := range channels {
		channel.Transport, channel.Now = options.Transport, options.Now
		queue := make(chan notifier.Message, queueLength)
		s.queues = append(s.queues, queue)
		s.workers.Go(func() {
			for message := range queue {
				if err := deliver(ctx, channel.Config, message); err != nil {
					options.Failed(msg.NotifyFailed.With("channel", channel.Name, "detail", err))
				}
			}
		})
	}
	return s
}

func deliver(ctx context.Context, config notifier.Config, message notifier.Message) error {
	channel, err := notifier.New(config)
	if err != nil {
		return err
	}
	policy := backoff.NewExponentialBackOff(backoff.WithInitialInterval(time.Second), backoff.WithMultiplier(3), backoff.WithRandomizationFactor(0))
	// The last try's own error says more than the context's.
	_ = backoff.Retry(func() error {
		err = channel.Send(ctx, message)
		if failure, ok := errors.AsType[*notifier.Error](err); ok && !failure.Temporary {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(backoff.WithMaxRetries(policy, retries), ctx))
	return err
}

// Tell queues a message about e, followed by the notes that are not nil, if e is worth one.
func (s *Sender) Tell(e event.Event, notes ...*msg.Message) {
	priority, worth := priorityOf(e.Body)
	if !worth {
		return
	}
	lang := s.options.Lang
	lines := []string{fmt.Sprintf("%s %s: %s", Prefix, s.options.Label, e.Body.Text(lang))}
	for _, note := range notes {
		if note != nil {
			lines = append(lines, note.In(lang))
		}
	}
	if finished, ok := e.Body.(*event.Finished); ok && finished.Tail != "" {
		lines = append(lines, msg.LogTail.With("tail", finished.Tail).In(lang))
	}
	encoded, _ := json.Marshal(e) // without it the text still goes
	message := notifier.Message{
		ID:   fmt.Sprintf("%s-%s-%d", e.Run, e.Body.Type(), e.Time.UnixNano()),
		Text: strings.Join(lines, "\n"), Priority: priority, Event: encoded,
	}
	for _, queue := range s.queues {
		select {
		case queue <- message:
		default: // the channel is long dead, and has been reported
		}
	}
}

func priorityOf(body event.Body) (priority notifier.Priority, worth bool) {
	switch body := body.(type) {
	case *event.Acquired, *event.Error, *event.Lost:
		return notifier.High, true
	case *event.GaveUp, *event.Woke:
		return notifier.Normal, true
	case *event.Billing:
		return notifier.High, !body.Intended
	case *event.Notice:
		return notifier.Normal, msg.HoldExpired.Is(body.Message)
	case *event.Warning:
		return notifier.Normal, slices.ContainsFunc([]*msg.Template{msg.RunLimitNear, msg.LostKept, msg.CheckpointsFailing, msg.FellBack},
			func(t *msg.Template) bool { return t.Is(body.Message) })
	case *event.Finished:
		if body.Succeeded() || (body.Ending == event.Interrupted || body.Ending == event.TimeLimit) && body.Problem == nil {
			return notifier.Normal, true
		}
		return notifier.High, true
	}
	return "", false
}

// Close gives the queued messages that long to leave.
func (s *Sender) Close(patience time.Duration) {
	for _, queue := range s.queues {
		close(queue)
	}
	defer s.abandon()
	defer time.AfterFunc(patience, s.abandon).Stop()
	s.workers.Wait()
}
