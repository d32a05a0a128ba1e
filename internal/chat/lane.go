package chat

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/notifier"
)

const (
	// tryTime outlasts a try. If the process dies meanwhile, another repeats it then.
	tryTime = 20 * time.Second
	// A channel is reported once it has failed reportAfter times in a row, and tried at least every longestBackoff.
	reportAfter, longestBackoff = 5, 10 * time.Minute
	// A letter that has waited longer than late says when it was written.
	late = 2 * time.Minute
	// idle is the wait of a lane with nothing to send.
	idle = time.Duration(math.MaxInt64)
)

// lane delivers one channel's letters, in order.
type lane struct {
	to Channel
	*Options
	channel *notifier.Channel
	outbox  *outbox
	wake    chan struct{}
	// closing brings the deadline for what is left.
	closing chan time.Time
	// trouble is why the latest try failed, until that has been reported.
	trouble error
}

func (l *lane) add(message notifier.Message) {
	l.outbox.update(func(b *backlog) {
		if !slices.ContainsFunc(b.Letters, func(other letter) bool { return other.ID == message.ID }) {
			b.Letters = append(b.Letters, letter{message, l.Now()})
		}
	})
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// run delivers until closing, and then for as long as something can leave before the deadline.
func (l *lane) run(ctx context.Context) {
	var deadline time.Time
	for ctx.Err() == nil {
		letters, wait := l.next()
		if len(letters) > 0 {
			l.try(ctx, letters)
			continue
		}
		if !deadline.IsZero() && wait > time.Until(deadline) {
			break
		}
		select {
		case <-time.After(min(wait, longestBackoff)): // another process may leave letters too
		case <-l.wake:
		case deadline = <-l.closing:
		case <-ctx.Done():
		}
	}
	l.reportLeft()
}

func (l *lane) quotas() []notifier.Quota {
	quotas := l.channel.Quotas()
	if l.to.PerDay > 0 {
		const day = 24 * time.Hour
		quotas = append(slices.DeleteFunc(quotas, func(q notifier.Quota) bool { return q.Per == day }), notifier.Quota{Count: l.to.PerDay, Per: day})
	}
	return quotas
}

// next claims the letters for one try, or says how long to wait.
func (l *lane) next() (letters []letter, wait time.Duration) {
	expired := 0
	l.outbox.update(func(b *backlog) {
		now := l.Now()
		expired = b.expire(now)
		room, full := b.room(l.quotas(), now)
		if wait = max(full, b.NotBefore.Sub(now)); len(b.Letters) == 0 {
			wait = idle
		} else if b.Trying {
			wait = min(wait, time.Second/4) // most tries are soon over
		}
		if wait > 0 {
			return
		}
		letters = b.Letters[:1]
		// Programs get each event by itself, and people a backlog in one piece.
		if kind := l.channel.Kind(); kind != "webhook" && kind != "command" && (len(b.Letters) > room || now.Sub(b.Letters[0].Queued) > late) {
			letters = b.Letters
		}
		letters, b.Sent, b.NotBefore, b.Trying = slices.Clone(letters), append(b.Sent, now), now.Add(tryTime), true
	})
	if expired > 0 {
		l.Failed(msg.NotifyDropped.With("channel", l.to.Name, "count", expired))
	}
	return letters, wait
}

func (l *lane) try(ctx context.Context, letters []letter) {
	messages := make([]notifier.Message, len(letters))
	for i, each := range letters {
		if messages[i] = each.Message; l.Now().Sub(each.Queued) > late {
			messages[i].Text += "\n" + msg.WrittenAt.With("time", each.Queued.Local()).In(l.Lang)
		}
	}
	message, count := notifier.Merge(messages)
	l.trouble = l.channel.Send(ctx, message)
	failure, failed := errors.AsType[*notifier.Error](l.trouble)
	report := failed
	l.outbox.update(func(b *backlog) {
		pause := time.Duration(0)
		if failed {
			pause = failure.Pause
		}
		if failed && failure.Temporary {
			b.Failures++
			if pause = max(pause, backoff(b.Failures)); ctx.Err() != nil { // it was cut short, and says nothing of the service
				pause = 0
			}
			report = b.Failures == reportAfter || failure.Pause > longestBackoff
		} else {
			b.Failures, b.Letters = 0, slices.DeleteFunc(b.Letters, func(other letter) bool {
				return slices.ContainsFunc(letters[:count], func(sent letter) bool { return sent.ID == other.ID })
			})
		}
		if b.NotBefore, b.Trying = (time.Time{}), false; pause > 0 {
			b.NotBefore = l.Now().Add(pause)
		}
	})
	if report {
		l.Failed(msg.NotifyFailed.With("channel", l.to.Name, "detail", l.trouble))
		l.trouble = nil
	}
}

// backoff is 1 s, 3 s, 9 s and so on.
func backoff(failures int) time.Duration {
	return time.Duration(min(math.Pow(3, float64(failures-1)), longestBackoff.Seconds())) * time.Second
}

func (l *lane) reportLeft() {
	count := 0
	durable := l.outbox.update(func(b *backlog) { count = len(b.Letters) })
	if count > 0 && l.trouble != nil {
		l.Failed(msg.NotifyFailed.With("channel", l.to.Name, "detail", l.trouble))
	}
	if count > 0 && durable {
		l.Failed(msg.NotifyWaiting.With("channel", l.to.Name, "count", count))
	} else if count > 0 {
		l.Failed(msg.NotifyDropped.With("channel", l.to.Name, "count", count))
	}
}
