package bot

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"

	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/notifier"
)

const (
	// staleAfter is the age at which a command is no longer obeyed. A service keeps one for hours while nobody listens.
	staleAfter = 5 * time.Minute
	// quickAnswer is how long an answer may take before the sender is told to wait.
	quickAnswer = 600 * time.Millisecond
)

// conversation is one channel's. Only the listener's goroutine calls receive.
type conversation struct {
	Options
	channel   string
	replies   *notifier.Channel
	answering sync.WaitGroup
	// langs has the language that each sender has last typed in, and ignored the others who have been reported.
	langs   map[string]msg.Lang
	ignored map[string]bool
}

func newConversation(options Options, channel string, replies *notifier.Channel) *conversation {
	return &conversation{Options: options, channel: channel, replies: replies, langs: map[string]msg.Lang{}, ignored: map[string]bool{}}
}

// receive decides whether to obey, and answers in the background.
func (c *conversation) receive(ctx context.Context, in incoming) {
	const mostReported = 20
	if !in.addressed || in.id == "" {
		return
	}
	if in.sender == "" || !slices.Contains(c.Config().AllowedSenders(c.channel), in.sender) {
		if !c.ignored[in.sender] && len(c.ignored) < mostReported {
			c.ignored[in.sender] = true
			c.Say(msg.SenderIgnored.With("sender", in.sender, "channel", c.channel))
		}
		return
	}
	remote := c.Remote(c.channel)
	if !remote.FirstTime(in.id) {
		return
	}
	command := parse(in.text)
	if command.lang != "" && !in.pressed() {
		c.langs[in.sender] = command.lang
	}
	r := request{Remote: remote, command: command, person: in.sender, pressed: in.pressed(), lang: cmp.Or(c.langs[in.sender], c.Lang)}
	age := remote.Runs().Now().Sub(in.sent)
	c.answering.Go(func() {
		if !in.pressed() && age > staleAfter {
			c.send(ctx, in.chat, r.say(msg.CommandStale.With("command", suggest.Quotable(strings.TrimSpace(in.text)), "duration", age.Round(time.Minute))))
			return
		}
		c.answer(ctx, in.chat, r)
	})
}

func (c *conversation) answer(ctx context.Context, to string, r request) {
	answered := make(chan notifier.Message, 1)
	go func() {
		answer, err := r.carryOut(ctx)
		if err != nil {
			answer = r.say(msg.From(err))
		}
		answered <- answer
	}()
	select {
	case answer := <-answered:
		c.send(ctx, to, answer)
	case <-time.After(quickAnswer):
		c.send(ctx, to, r.say(msg.OneMoment.With()))
		c.send(ctx, to, <-answered)
	}
}

// send tries a few times, since two answers in a second may be too quick for the service.
func (c *conversation) send(ctx context.Context, to string, m notifier.Message) {
	const tries = 3
	m.ID, m.Text = rand.Text(), chat.Prefix+" "+m.Text
	for try := 1; ctx.Err() == nil; try++ {
		failure, failed := errors.AsType[*notifier.Error](c.replies.To(to).Send(ctx, m))
		if !failed {
			return
		}
		if !failure.Temporary || try == tries || clock.Sleep(ctx, min(max(failure.RetryAfter, time.Second), time.Minute)) != nil {
			c.Say(msg.NotifyFailed.With("channel", c.channel, "detail", failure))
			return
		}
	}
}
