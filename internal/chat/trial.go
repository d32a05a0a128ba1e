package chat

import (
	"context"
	"encoding/json"
	"time"

	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/notifier"
)

// SendTest sends a test message at once, past the outbox and its quotas. It returns the channel's kind, if that is known.
func SendTest(ctx context.Context, config notifier.Config, now time.Time, lang msg.Lang) (kind string, err error) {
	channel, err := notifier.New(config)
	if err != nil {
		return "", err
	}
	test := event.Event{Time: now, Body: &event.Notice{Message: msg.TestMessage.With()}}
	encoded, _ := json.Marshal(test) // on an error, the text is sent without the event
	return channel.Kind(), channel.Send(ctx, notifier.Message{Text: Prefix + " " + test.Body.Text(lang), Event: encoded})
}
