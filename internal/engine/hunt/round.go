package hunt

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// rivalTimeout is how long a find waits to hear whether another market has better.
	rivalTimeout = 2 * time.Second
	// firstTimeout replaces rivalTimeout at the first poll, when other markets may well have stock, and there is no race for a card that has just come free.
	firstTimeout = 10 * time.Second
	// blindTimeout is how long a blind find waits for the polls under way. One may take dozens of requests.
	blindTimeout = 5 * time.Minute
)

// round is the polls that lead to one find. Each runs in a goroutine, so that a slow market holds up no other.
type round struct {
	*Hunt
	// began is by the wall clock. An earlier poll may not show what this run has done since.
	began   time.Time
	busy    map[*Watch]bool
	results chan result
	// news is nudged when another hunt has polled.
	news    chan struct{}
	polling sync.WaitGroup
	finds   []Find
}

type result struct {
	watch      *Watch
	candidates []Candidate
	err        error
}

// open begins a round. end abandons the polls that are still under way.
func (h *Hunt) open(parent context.Context) (ctx context.Context, r *round, end func()) {
	ctx, cancel := context.WithCancel(parent)
	r = &round{Hunt: h, began: h.Now(), busy: map[*Watch]bool{}, results: make(chan result, len(h.Watches)), news: make(chan struct{}, 1)}
	shared := cmp.Or(h.SharedPolls, &SharedPolls{})
	var leaves []func()
	for _, w := range h.Watches {
		leaves = append(leaves, shared.join(w, r.news))
		if w.pace == nil {
			w.pace, w.missed = newPace(w.Account.Limiter.Spacing(), h.Eager, h.Random), map[string]int{}
			h.beginPace(w)
		}
	}
	return ctx, r, func() {
		cancel()
		r.polling.Wait()
		for _, leave := range leaves {
			leave()
		}
	}
}

func (h *Hunt) play(ctx context.Context) (Find, error) {
	ctx, r, end := h.open(ctx)
	defer end()
	for len(r.finds) == 0 {
		if r.exhausted() {
			return Find{}, msg.OutOfRetries.With("looks", h.Polls())
		}
		if _, err := r.await(ctx, r.startDue(ctx)); err != nil {
			return Find{}, err
		}
	}
	if err := r.finishPolls(ctx); err != nil {
		return Find{}, err
	}
	if err := r.askRivals(ctx); err != nil {
		return Find{}, err
	}
	return r.choose(), nil
}

// finishPolls holds a blind find back until the polls under way are in, or a card is seen.
// A blind market has a find at every turn, so a slower poll would otherwise be abandoned every time.
func (r *round) finishPolls(ctx context.Context) error {
	underWay := maps.Clone(r.busy)
	for deadline := time.Now().Add(blindTimeout); len(underWay) > 0 && r.best(r.finds).Blind && time.Now().Before(deadline); {
		if _, err := r.await(ctx, min(r.startDue(ctx), time.Until(deadline))); err != nil {
			return err
		}
		maps.DeleteFunc(underWay, func(w *Watch, _ bool) bool { return !r.busy[w] })
	}
	return nil
}

func (r *round) hasFound(w *Watch) bool {
	return slices.ContainsFunc(r.finds, func(f Find) bool { return f.Watch == w })
}

func (r *round) choose() Find {
	best := r.best(r.finds)
	for _, other := range r.finds {
		if other.Watch != best.Watch && other.Blind { // no order was tried on that market, so its poll does not count and is still due
			other.Watch.Polls, other.Watch.due = other.Watch.Polls-1, time.Time{}
		} else if other.Watch != best.Watch {
			r.Emit(other.Poll)
			other.Watch.Record()
		}
	}
	return best
}

// exhausted reports whether the polls are used up. An account that only fails does not keep the hunt alive.
func (r *round) exhausted() bool {
	return slices.ContainsFunc(r.Watches, r.outOfPolls) &&
		!slices.ContainsFunc(r.Watches, func(w *Watch) bool { return !r.outOfPolls(w) && !w.failing })
}

// startDue starts the polls that are due, and returns the wait for the next.
func (r *round) startDue(ctx context.Context) time.Duration {
	next := time.Hour
	for _, w := range slices.SortedStableFunc(slices.Values(r.Watches), func(a, b *Watch) int { return a.due.Compare(b.due) }) {
		if r.busy[w] || r.outOfPolls(w) || r.hasFound(w) {
			continue
		}
		if wait := r.until(w); wait > 0 && w.feed.news(w) == nil {
			next = min(next, wait)
		} else {
			r.start(ctx, w)
		}
	}
	return next
}

// until is the wait for a watch's next poll. Accounts that see the same offers take turns, evenly spaced.
func (r *round) until(w *Watch) time.Duration {
	peers := slices.DeleteFunc(slices.Clone(r.Watches), func(other *Watch) bool { return other == w || !w.sameOffers(other) })
	wait, gap := time.Until(w.due), max(w.period, w.Account.Limiter.Spacing())/time.Duration(len(peers)+1)
	for _, peer := range peers {
		if peer.due.Before(w.due) && !r.busy[peer] && !r.outOfPolls(peer) {
			return max(wait, gap) // it goes first, and the wait is worked out again then
		}
		wait = max(wait, time.Until(peer.started.Add(gap)))
	}
	return wait
}

func (r *round) start(ctx context.Context, w *Watch) {
	r.busy[w], w.started = true, time.Now()
	r.polling.Go(func() {
		candidates, err := r.poll(ctx, w)
		r.results <- result{w, candidates, err}
	})
}

// poll gets a watch's next report and judges it. If the report is stale, it polls again instead of acting on it.
func (r *round) poll(ctx context.Context, w *Watch) ([]Candidate, error) {
	for since := r.began; ; since = r.Now() {
		report, err := w.feed.poll(ctx, w, since)
		if err != nil {
			return nil, err
		}
		candidates, err := w.takeIn(report, r.Now(), r.Avoid)
		_, found := w.best(candidates)
		if needsAction := found || err != nil; !needsAction || !report.stale {
			w.pace.polling(report.left)
			return candidates, err
		}
	}
}

// await takes in the next result, and reports whether that or news came in time.
func (r *round) await(ctx context.Context, timeout time.Duration) (came bool, err error) {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false, ctx.Err()
	case <-timer.C:
		return false, nil
	case <-r.news:
		return true, nil
	case s := <-r.results:
		delete(r.busy, s.watch)
		if ctx.Err() != nil || r.overdue() {
			return true, cmp.Or(ctx.Err(), context.DeadlineExceeded)
		}
		return true, r.takeIn(s)
	}
}

func (r *round) takeIn(s result) error {
	w := s.watch
	w.started = w.pace.lastPoll // the poll may have left later than planned, because of the rate limit
	switch retryAfter, transient := account.Transient(s.err); {
	case transient:
		r.Failed(w, s.err, retryAfter)
		return nil
	case msg.PoweredOnByOthers.Is(s.err): // the job may be running by hand, so no other place will do
		return s.err
	case s.err != nil:
		return r.Drop(w, s.err)
	}
	r.warnOfSkipped(w)
	w.Polls, w.failing = w.Polls+1, false
	poll := &event.Poll{Account: w.Account.Name, Look: w.Polls, MaxPolls: r.MaxPolls, Stock: summarize(s.candidates), OneOfMany: len(r.Watches) > 1}
	best, found := w.best(s.candidates)
	seen := found && !best.Blind
	if seen {
		w.pace.sawCard(time.Now())
	}
	if found && best.Blind { // the market has yet to answer
		poll.Tried = best.Model.Name
	} else {
		w.pace.errors.Reset()
	}
	wait := w.pace.afterEmpty(time.Now())
	w.waitFor(wait)
	if !seen && !r.outOfPolls(w) {
		poll.NextIn = event.SecondsOf(wait)
	}
	if found {
		r.finds = append(r.finds, Find{best, w, poll})
		return nil
	} else if w.blind() && !slices.ContainsFunc(s.candidates, w.triesLater) {
		return r.Drop(w, msg.AllTooDear.With("account", w.Account.Name))
	}
	r.Emit(poll)
	w.Record()
	r.sayIfOnlyPrice(w, s.candidates)
	r.suggestEager(w)
	return nil
}

// triesLater reports whether a blind market's pool is passed over only for now: it is left to another hunt, or its orders are spaced out.
func (w *Watch) triesLater(c Candidate) bool {
	return c.Refused == event.TooFew || c.Refused == event.OrdersRefused && w.refusals.worthWaitingFor(c)
}

// askRivals gives each other market the chance to beat the best find so far.
func (r *round) askRivals(ctx context.Context) error {
	first := r.best(r.finds)
	asked, timeout := []*Watch{first.Watch}, rivalTimeout
	for _, w := range r.Watches {
		if w.failing || r.hasFound(w) || slices.ContainsFunc(asked, w.sameOffers) {
			continue
		}
		asked = append(asked, w)
		if w.Polls == 0 {
			timeout = firstTimeout
		}
		// A blind find is made at every turn, and must not set the others' pace.
		if hurry := !first.Blind || w.Polls == 0; hurry && !w.blind() && !r.busy[w] && time.Since(w.started) > rivalTimeout {
			r.start(ctx, w)
		}
	}
	for deadline := time.Now().Add(timeout); slices.ContainsFunc(asked, func(w *Watch) bool { return r.busy[w] }); {
		if came, err := r.await(ctx, time.Until(deadline)); !came || err != nil {
			return err
		}
	}
	return nil
}
