// Package bot takes commands from chat services, over connections that it opens itself, so the daemon needs no public address.
//
// To add a service, write its [listener] in a file of its own, and list it in [listeners] and in [chat.ListeningKinds].
// Replies are sent through package notifier.
package bot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"sync"
	"time"

	"github.com/go-resty/resty/v2"

	"github.com/gpu-snipe/snipe/internal/app/control"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/redact"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/notifier"
)

// incoming is a message, or the press of a button.
type incoming struct {
	// id is the same if the service delivers it again.
	id, sender, chat, text string
	// sent is zero for a press, whose time not every service tells.
	sent time.Time
	// addressed is false for what people say to each other in a group.
	addressed bool
}

func (in incoming) pressed() bool { return in.sent.IsZero() }

// listener passes on what a bot receives, until the context ends or the connection breaks. It calls connected once the service has accepted it.
// receive returns at once.
type listener func(ctx context.Context, client *http.Client, bot notifier.Config, connected func(), receive func(incoming)) error

var listeners = map[string]listener{"telegram": listenToTelegram, "feishu_app": listenToFeishu}

// Options are what the bots work with. The functions are called concurrently.
type Options struct {
	// Config returns the configuration in force, and Remote a channel's control.
	Config func() *config.Config
	Remote func(channel string) control.Remote
	// Lang is for those who have not typed a command yet.
	Lang      msg.Lang
	Say       func(*msg.Message)
	Transport http.RoundTripper
}

// Serve listens on every channel that allows any sender, and follows changes to the configuration, until the context ends.
func Serve(ctx context.Context, options Options) {
	for ctx.Err() == nil {
		cfg := options.Config()
		channels := listening(cfg)
		current, cancel := context.WithCancel(ctx)
		var bots sync.WaitGroup
		for _, channel := range channels {
			bots.Go(func() { options.listen(current, channel) })
		}
		for clock.Sleep(ctx, time.Second) == nil && (options.Config() == cfg || reflect.DeepEqual(listening(options.Config()), channels)) {
			cfg = options.Config()
		}
		cancel()
		bots.Wait()
	}
}

func listening(cfg *config.Config) (channels []chat.Channel) {
	all, _ := cfg.Channels(nil) // the daemon uses no configuration with a wrong channel
	for _, channel := range all {
		if channel.Buttons {
			channels = append(channels, channel)
		}
	}
	return channels
}

// listen connects again after each break. It says so when one lasts.
func (o Options) listen(ctx context.Context, channel chat.Channel) {
	const firstPause, longestPause, worthSaying = time.Second, time.Minute, 4 * time.Second
	channel.Transport = o.Transport
	replies, err := notifier.New(channel.Config)
	if err != nil {
		o.Say(msg.BadChannel.With("channel", channel.Name, "detail", err))
		return
	}
	talk := newConversation(o, channel.Name, replies)
	defer talk.answering.Wait()
	pause, saidBroken, saidConnected := firstPause, false, false
	for {
		var connectedAt time.Time
		err := listeners[replies.Kind()](ctx, &http.Client{Transport: o.Transport}, channel.Config, func() {
			if connectedAt = time.Now(); !saidConnected {
				o.Say(msg.Listening.With("channel", channel.Name))
			}
			saidConnected = true
		}, func(in incoming) { talk.receive(ctx, in) })
		// Reset the pause only after a connection that lasted: two programs that share a bot keep disconnecting each other.
		if !connectedAt.IsZero() && time.Since(connectedAt) > longestPause {
			pause, saidBroken = firstPause, false
		}
		if ctx.Err() == nil && pause >= worthSaying && !saidBroken {
			o.Say(msg.ListenBroke.With("channel", channel.Name, "detail", withoutAddress(err, channel.Secret)))
			saidBroken, saidConnected = true, false
		}
		if clock.Sleep(ctx, pause) != nil {
			return
		}
		pause = min(2*pause, longestPause)
	}
}

// withoutAddress returns an error that can be shown. A request's address has the bot's token, or a ticket.
func withoutAddress(err error, secret string) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if _, worded := errors.AsType[*msg.Message](err); worded {
		return err
	}
	return errors.New(redact.Text(err.Error(), secret))
}

// postJSON returns the reply's status, and decodes its body if that is JSON.
func postJSON(ctx context.Context, client *http.Client, address string, body, reply any) (status int, err error) {
	response, err := resty.NewWithClient(client).SetDisableWarn(true).SetResponseBodyLimit(8 << 20).R().SetContext(ctx).SetBody(body).Post(address)
	if err != nil {
		return 0, err
	}
	if json.Unmarshal(response.Body(), reply) != nil {
		return response.StatusCode(), fmt.Errorf("HTTP %d, and the reply is not this service's", response.StatusCode())
	}
	return response.StatusCode(), nil
}
