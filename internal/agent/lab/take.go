package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const pollEvery = time.Second

// Standing is how a wait is going.
type Standing struct {
	// Idle counts the cards that are idle and that nobody ahead needs.
	Idle, Ahead int
	// Trouble is why the cards could not be read.
	Trouble string
}

// Wait is a request with its limits.
type Wait struct {
	Label string
	gpu.Want
	// MaxPolls and Deadline may be zero for no limit.
	MaxPolls int
	Deadline time.Time
	// Changed is told each new standing.
	Changed func(Standing)
}

// check refuses a request that the machine can never meet.
func check(want gpu.Want, cards []gpu.Card, policy Policy) error {
	eligible := want.Eligible(cards)
	if len(eligible) < want.Min {
		var have []string
		for _, card := range cards {
			have = append(have, fmt.Sprintf("[%d] %s", card.Index, cmp.Or(card.Fault, card.Name)))
		}
		unhidden := want
		unhidden.Visible = nil
		if len(unhidden.Eligible(cards)) >= want.Min {
			return msg.TooFewVisibleCards.With("gpus", want.Min, "eligible", len(eligible), "devices", *want.Visible)
		}
		return msg.TooFewCards.With("gpus", want.Min, "eligible", len(eligible), "cards", have)
	}
	if err := checkFigures(want, eligible); err != nil {
		return err
	}
	if policy.CardsPerUser > 0 && want.Min > policy.CardsPerUser {
		return msg.OverQuota.With("gpus", want.Min, "quota", policy.CardsPerUser)
	}
	return nil
}

// checkFigures fails if too few of the eligible cards report what the request's idleness goes by.
func checkFigures(want gpu.Want, eligible []gpu.Card) error {
	usable := len(eligible)
	for _, card := range eligible {
		if figure := want.Lacks(card); figure != "" {
			if usable--; usable < want.Min {
				return msg.FigureUnknown.With("index", card.Index, "gpu", card.Name, "figure", figure)
			}
		}
	}
	return nil
}

// Reservation is cards that no other snipe takes. One that does not come from Take stands for a scheduler's assignment.
type Reservation struct {
	// Reading has just the reserved cards, and Devices is their CUDA_VISIBLE_DEVICES.
	gpu.Reading
	Devices string
	Policy  Policy

	machine Machine
	ticket  *ticket
}

// Take queues, waits for its turn and for cards that have been idle long enough, and reserves them.
func (m Machine) Take(ctx context.Context, wait Wait) (*Reservation, error) {
	policy, err := loadPolicy(m.PolicyFile)
	if err != nil {
		return nil, err
	}
	t, err := m.join(ctx, wait.Label, wait.Want)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), error(msg.QueueUnusable.With("dir", m.Dir, "detail", err)))
	}
	w := &waiter{Reservation: Reservation{Policy: policy, machine: m, ticket: t}, Wait: wait, idleSince: map[string]time.Time{}}
	if err := w.wait(ctx); err != nil {
		w.Release()
		return nil, err
	}
	return &w.Reservation, nil
}

type waiter struct {
	Reservation
	Wait
	idleSince map[string]time.Time
	lastPoll  time.Time
}

func (w *waiter) wait(ctx context.Context) error {
	var last *Standing
	var sampled time.Time
	for empty, first := 0, true; ; first = false {
		began := time.Now()
		reading, err := w.machine.readUse(ctx)
		if first && err != nil && ctx.Err() == nil {
			return msg.CardsUnreadable.With("detail", err)
		} else if first && err == nil {
			if err := check(w.Want, reading.Cards, w.Policy); err != nil {
				return err
			}
		}
		// A failed reading shows no idle card, and keeps the place in the queue.
		standing, pollErr := w.tryReserve(ctx, reading)
		if pollErr != nil || len(w.Cards) > 0 {
			return pollErr
		}
		if err = cmp.Or(err, checkFigures(w.Want, w.Eligible(reading.Cards))); err != nil {
			standing.Trouble = err.Error()
		}
		if last == nil || *last != standing {
			last = &standing
			w.Changed(standing)
		}

		if standing.Idle < w.Min {
			empty++
		}
		switch {
		case w.MaxPolls > 0 && empty >= w.MaxPolls:
			return msg.OutOfRetries.With("looks", empty)
		case !w.Deadline.IsZero() && w.machine.Now().After(w.Deadline):
			return msg.TimedOut.With()
		}
		if time.Since(sampled) >= sampleEvery {
			w.machine.sampleIfDue(ctx)
			sampled = time.Now()
		}
		if err := clock.Sleep(ctx, max(pollEvery-time.Since(began), pollEvery/10)); err != nil {
			return err
		}
	}
}

// tryReserve reserves the cards if it is this waiter's turn.
func (w *waiter) tryReserve(ctx context.Context, reading gpu.Reading) (standing Standing, err error) {
	now := w.machine.Now()
	w.observe(reading.Cards, now)
	err = w.machine.locked(ctx, func() error {
		touchErr := w.ticket.touch(now)
		entries, err := w.machine.entries()
		err = errors.Join(touchErr, err)
		if err != nil {
			return msg.QueueUnusable.With("dir", w.machine.Dir, "detail", err)
		}
		onHold := w.machine.holds(w.Policy)
		s := shareOf(w.ticket.Place, entries, reading.Cards, w.Policy, onHold)
		standing = Standing{Idle: len(s.cards), Ahead: s.ahead}
		steady := slices.DeleteFunc(s.cards, func(card gpu.Card) bool {
			return now.Sub(w.idleSince[card.Key()]) < w.Settle && onHold[card.Key()] != w.ticket.User
		})
		if len(steady) < w.Min {
			return nil
		}
		chosen := steady[:min(len(steady), s.most)]
		w.Sort(chosen)
		for i, card := range chosen {
			w.ticket.Cards, chosen[i].Processes = append(w.ticket.Cards, card.Key()), nil
		}
		w.Reading, w.Devices = gpu.Reading{Source: reading.Source, Cards: chosen}, gpu.Devices(chosen, reading.Cards)
		w.ticket.Granted, w.ticket.Devices = now, w.Devices
		w.machine.useUp(w.ticket.Cards)
		return w.ticket.write(now)
	})
	return standing, err
}

// observe keeps the time since which each card has been seen idle without a break.
func (w *waiter) observe(cards []gpu.Card, now time.Time) {
	since := map[string]time.Time{}
	unwatched := now.Sub(w.lastPoll).Abs() > asleepAfter
	for _, card := range cards {
		if !w.Holds(card, w.ticket.User) {
			continue
		}
		since[card.Key()] = now
		if !unwatched {
			since[card.Key()] = cmp.Or(w.idleSince[card.Key()], now)
		}
	}
	w.idleSince, w.lastPoll = since, now
}

// Tend keeps the reservation's record up to date until the context ends, so that a crash loses little of it.
func (c *Reservation) Tend(ctx context.Context) {
	for c.ticket != nil && clock.Sleep(ctx, sampleEvery) == nil {
		_ = c.ticket.touch(c.machine.Now()) // if this fails, the file's lock still holds the reservation
		c.machine.sampleIfDue(ctx)
	}
}

// Release gives the cards, or the place in the queue, up.
func (c *Reservation) Release() {
	if c.ticket == nil {
		return
	}
	c.machine.retire(c.ticket.Entry, c.ticket.file.Name(), c.machine.Now())
	_ = c.ticket.file.Close()
}

// HandTo makes the reservation last as long as another process.
func (c *Reservation) HandTo(ctx context.Context, keeper proc.Process) error {
	defer c.ticket.file.Close()
	c.ticket.Keeper = &Keeper{PID: keeper.PID, Started: keeper.Started}
	return c.machine.locked(ctx, func() error { return c.ticket.write(c.machine.Now()) })
}
