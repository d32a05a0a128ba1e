package chat

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/notifier"
)

const (
	// A channel is reported once it has failed reportAfter times in a row.
	reportAfter = 5
	// A letter that has waited longer than late says when it was written.
	late = 2 * time.Minute
	// idle is the wait of a lane with nothing to send.
	idle = time.Duration(math.MaxInt64)
	// A lane that finds another at work checks again after firstRecheck, and then ever more rarely, since the other delivers all letters.
	firstRecheck, longestYield = time.Second / 4, 15 * time.Second
	// lastCall is the least time before its deadline at which a closing lane takes on others' letters. A try that is cut short may arrive twice.
	lastCall = 3 * time.Second
)

// lane delivers one channel's letters, in order. Any number of lanes, in any processes, may share an outbox.
type lane struct {
	to Channel
	*Options
	channel *notifier.Channel
	outbox  *outbox
	wake    chan struct{}
	// closing brings the deadline for what is left.
	closing chan time.Time
	// trouble is why the latest try failed, if it is to be repeated.
	trouble error
}

func (l *lane) add(message notifier.Message) {
	l.outbox.update(func(b *backlog) {
		if !slices.ContainsFunc(b.Letters, func(other letter) bool { return other.ID == message.ID }) {
			b.Letters = append(b.Letters, letter{message, l.Now(), l.outbox.owner})
		}
	})
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// run delivers until closing.
func (l *lane) run(ctx context.Context) {
	defer l.reportLeft()
	if _, err := l.outbox.read(); err != nil { // without a usable outbox, the letters wait in memory
		l.report(msg.From(err))
	}
	for yield := time.Duration(0); ctx.Err() == nil; {
		var wait time.Duration
		if turn := l.next(true); len(turn.letters) > 0 {
			l.try(ctx, turn.letters)
			yield = 0
		} else {
			wait, yield = max(turn.wait, yield), min(max(2*yield, firstRecheck), longestYield)
		}
		select {
		case <-time.After(min(wait, longestBackoff)): // another process may leave letters too
		case <-l.wake:
			yield = 0
		case deadline := <-l.closing:
			l.finish(ctx, deadline)
			return
		}
	}
}

// finish delivers for as long as something can leave before the deadline, but waits only for the sake of its own letters.
func (l *lane) finish(ctx context.Context, deadline time.Time) {
	for ctx.Err() == nil {
		turn := l.next(time.Until(deadline) >= lastCall)
		if len(turn.letters) > 0 {
			l.try(ctx, turn.letters)
		} else if !turn.concerned || turn.wait > time.Until(deadline) || clock.Sleep(ctx, turn.wait) != nil {
			return
		}
	}
}

func (l *lane) quotas() []notifier.Quota {
	quotas := l.channel.Quotas()
	if l.to.PerDay > 0 {
		quotas = append(slices.DeleteFunc(quotas, func(q notifier.Quota) bool { return q.Per == day }), notifier.Quota{Count: l.to.PerDay, Per: day})
	}
	return quotas
}

// turn is the letters for one try, or else how long to wait.
type turn struct {
	letters []letter
	wait    time.Duration
	// concerned is set if one of the lane's own letters is in the outbox.
	concerned bool
}

// next claims a try if it can. Unless forOthers is set, it does so only if one of its own letters waits.
func (l *lane) next(forOthers bool) (t turn) {
	expired := 0
	l.outbox.update(func(b *backlog) {
		now := l.Now()
		b.rewind(now)
		expired = b.expire(now)
		busy := b.busy(now)
		room, full := b.room(l.quotas(), now)
		t = (turn{concerned: b.countOwnedBy(l.outbox.owner) > 0})
		switch {
		case len(b.Letters) == 0 || !forOthers && !t.concerned:
			t.wait = idle
		case busy:
			t.wait = firstRecheck // most tries are soon over
		default:
			t.wait = max(full, b.pause(now))
		}
		if t.wait <= 0 {
			t.letters, b.Trying = l.batch(b.Letters, room, now), now
		}
	})
	if expired > 0 {
		l.report(msg.NotifyDropped.With("channel", l.to.Name, "count", expired))
	}
	return t
}

// batch gives programs each event by itself, and people a backlog in one piece.
func (l *lane) batch(letters []letter, room int, now time.Time) []letter {
	forProgram := l.channel.Kind() == "webhook" || l.channel.Kind() == "command"
	keepingUp := len(letters) <= room && now.Sub(letters[0].Queued) <= late
	if forProgram || keepingUp {
		letters = letters[:1]
	}
	return slices.Clone(letters)
}

func (l *lane) try(ctx context.Context, letters []letter) {
	messages := make([]notifier.Message, len(letters))
	for i, each := range letters {
		messages[i] = each.Message
		if l.Now().Sub(each.Queued) > late {
			messages[i].Text += "\n" + msg.WrittenAt.With("time", each.Queued.Local()).In(l.Lang)
		}
	}
	message, count := l.channel.Merge(messages)
	err := l.channel.Send(ctx, message)
	failure, failed := errors.AsType[*notifier.Error](err)
	inARow := 0
	l.outbox.update(func(b *backlog) {
		if failed && failure.Temporary && ctx.Err() != nil { // it was cut short, and says nothing of the service
			b.abandon(l.Now())
		} else {
			b.end(l.Now(), letters[:count], failure)
		}
		inARow = b.Failures
	})
	l.trouble = nil
	if failed && failure.Temporary {
		l.trouble = err
	}
	if !failed {
		return
	}
	lasting := inARow >= reportAfter || failure.RetryAfter > longestBackoff
	if !failure.Temporary || lasting {
		l.report(msg.NotifyFailed.With("channel", l.to.Name, "detail", err))
	}
}

// report tells the user of a failure, unless another sender in this process already has.
func (l *lane) report(m *msg.Message) {
	first := false
	l.outbox.update(func(b *backlog) { first = b.firstReport(m.Code, l.Now()) })
	if first {
		l.Failed(m)
	}
}

func (l *lane) reportLeft() {
	own, all := 0, 0
	durable := l.outbox.update(func(b *backlog) { own, all = b.countOwnedBy(l.outbox.owner), len(b.Letters) })
	if own == 0 {
		return
	}
	if l.trouble != nil {
		l.report(msg.NotifyFailed.With("channel", l.to.Name, "detail", l.trouble))
	}
	if durable {
		l.report(msg.NotifyWaiting.With("channel", l.to.Name, "count", all))
	} else {
		l.report(msg.NotifyDropped.With("channel", l.to.Name, "count", all))
	}
}
