package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/engine/queue"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// contest is the wait for cards: at all shared servers and clusters at once, and after --rent-after on the markets too.
// Only the winner is told to go.
type contest struct{ s *supervisor }

// eligible returns the places that may compete, and whether the markets may. A run stays at the place that has its only checkpoints.
func (c contest) eligible() (places []*queue.Place, withMarket bool) {
	s := c.s
	if place := s.places.Committed(); place != nil {
		return []*queue.Place{place}, false
	}
	portable := s.run.Job.Checkpoint == "" && s.run.Job.DoneFile == "" || s.work.Store.Portable()
	if place := s.places.Of(s.run.LeaseOf(s.run.LastWorked())); place != nil && !portable {
		return []*queue.Place{place}, false
	}
	if scopeOf(s.session).Bound != nil {
		return nil, true
	}
	places = slices.DeleteFunc(slices.Clone(s.places.All), func(p *queue.Place) bool { return p.Dropped != nil })
	return places, len(s.accounts.All) > 0 && s.run.Pool.Pinned == nil
}

// finish is how a competitor's part in a contest ended.
type finish struct {
	// place is nil for the markets.
	place    *queue.Place
	verified protocol.Update
	find     hunt.Find
	err      error
}

// hold holds the contest, and takes what has won.
func (c contest) hold(ctx context.Context) error {
	s := c.s
	s.places.AwaitWithdrawals()
	places, withMarket := c.eligible()
	if len(places) == 0 && withMarket {
		find, err := s.hunter.Next(ctx)
		if err != nil {
			return err
		}
		return s.hunter.Orders().Take(ctx, find)
	}
	rules, err := c.rules(len(places) == 1 && !withMarket, withMarket)
	if err != nil {
		return err
	}
	switch result := c.race(ctx, places, withMarket, rules); {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(result.err, step.ErrCaughtUp) && rules.Stopping:
		return s.abort(ctx)
	case errors.Is(result.err, queue.ErrTicketOver):
		return clock.Sleep(ctx, time.Second) // so that tickets that lapse at once are not taken in a flood
	case errors.Is(result.err, queue.ErrQueued):
		return s.detach(ctx, 0)
	case result.err != nil:
		return result.err
	case result.place != nil:
		beginTurn(s.session, result.place, result.verified)
	case result.find.Poll != nil:
		return s.hunter.Orders().Take(ctx, result.find)
	}
	return nil
}

func (c contest) rules(sole, withMarket bool) (queue.Rules, error) {
	s, j := c.s, &c.s.run.Job
	rules := queue.Rules{Sole: sole, Detach: j.Detach, Stopping: s.run.StopRequested, EarlyKills: queue.EarlyKills(s.run)}
	want := j.Want()
	if worked := s.run.LeaseOf(s.run.LastWorked()); worked != nil {
		want.Min, want.Max = worked.GPUs, worked.GPUs
	} else {
		rules.Deadline = scopeOf(s.session).Ends
		if !withMarket { // with a market, the polls that count are the market's
			rules.MaxPolls = j.MaxRetries
		}
	}
	spec, err := s.spec(s.run.NextAttempt(), model.Lease{})
	spec.Limits = s.accounts.Meter().For(model.Rental{})
	spec.Shared = &protocol.Shared{Want: want, Container: j.Container, StopAt: j.StopAt, Deadline: rules.Deadline, MaxPolls: rules.MaxPolls, Stalls: queue.Stalls(s.run)}
	spec.Shared.HoldsCards = j.Machine != "" || j.Up != nil
	rules.Spec = spec
	return rules, err
}

// race runs the competitors, and returns the first result that decides anything once the others have been cancelled.
// A result without place, find or error means that the eligible places have changed.
func (c contest) race(parent context.Context, places []*queue.Place, withMarket bool, rules queue.Rules) finish {
	ctx, cancel := context.WithCancel(parent)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()

	finishes := make(chan finish, len(places)+2)
	for _, competitor := range c.competitors(places, withMarket, rules) {
		running.Go(func() { finishes <- competitor(ctx) })
	}
	for left := len(places); ; {
		var f finish
		select {
		case f = <-finishes:
		case <-ctx.Done():
			return finish{err: ctx.Err()}
		}
		dropsOut := f.place != nil && step.Permanent(f.err) && !errors.Is(f.err, step.ErrCaughtUp)
		if !dropsOut || ctx.Err() != nil {
			return f
		}
		left--
		if left == 0 && !withMarket {
			return finish{err: f.place.Explain(f.err)}
		}
		f.place.Dropped = f.err
		if msg.From(f.err).Status() != msg.StatusGaveUp {
			c.s.log.AppendWarning(msg.SharedDropped.With("place", f.place, "detail", f.err))
		}
		if left == 0 {
			return finish{}
		}
	}
}

// competitors are the places, the markets and the timeout. While they run, only the markets' touches the run's records.
func (c contest) competitors(places []*queue.Place, withMarket bool, rules queue.Rules) (all []func(context.Context) finish) {
	s, scope := c.s, scopeOf(c.s.session)
	for _, place := range places {
		all = append(all, func(ctx context.Context) finish {
			verified, err := place.Wait(ctx, rules)
			return finish{place: place, verified: verified, err: err}
		})
	}
	// The timeout does not apply to a ticket that was told to go, whose job may have begun long ago.
	// Its place applies the deadline if the job has not.
	if !rules.Deadline.IsZero() && s.places.Committed() == nil {
		all = append(all, func(ctx context.Context) finish {
			return finish{err: cmp.Or[error](c.sleepUntil(ctx, rules.Deadline), cmp.Or(scope.Why, msg.TimedOut.With()))}
		})
	}
	if joins := scope.Began.Add(s.run.Job.RentAfter); withMarket {
		all = append(all, func(ctx context.Context) finish {
			if err := c.sleepUntil(ctx, joins); err != nil {
				return finish{err: err}
			}
			find, err := s.hunter.Next(ctx)
			return finish{find: find, err: err}
		})
	}
	return all
}

// sleepUntil goes by the wall clock.
func (c contest) sleepUntil(ctx context.Context, at time.Time) (err error) {
	for now := c.s.env.Now; err == nil && now().Before(at); {
		err = clock.Sleep(ctx, min(at.Sub(now()), 10*time.Second))
	}
	return err
}
