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
	// rivalPatience is how long a find waits to hear whether another market has better.
	rivalPatience = 2 * time.Second
	// firstPatience is the same at the start, when the others may well have stock, and no race has just begun.
	firstPatience = 10 * time.Second
	// blindPatience is how long a blind find waits for the looks under way. One may take dozens of requests.
	blindPatience = 5 * time.Minute
)

// round is the looks that lead to one find. Each runs in a goroutine, so that a slow market holds up no other.
type round struct {
	*Hunt
	busy      map[*Watch]bool
	sightings chan sighting
	// news is nudged when another hunt has looked.
	news    chan struct{}
	looking sync.WaitGroup
	finds   []Find
}

type sighting struct {
	watch      *Watch
	candidates []Candidate
	err        error
}

// open begins a round. end abandons the looks that are still under way.
func (h *Hunt) open(parent context.Context) (ctx context.Context, r *round, end func()) {
	ctx, cancel := context.WithCancel(parent)
	r = &round{Hunt: h, busy: map[*Watch]bool{}, sightings: make(chan sighting, len(h.Watches)), news: make(chan struct{}, 1)}
	commons := cmp.Or(h.Commons, &Commons{})
	var leaves []func()
	for _, w := range h.Watches {
		if leaves = append(leaves, commons.join(w, r.news)); w.pace == nil {
			w.pace, w.missed = newPace(w.Account.Limiter.Spacing(), h.Eager, h.Random), map[string]int{}
		}
	}
	return ctx, r, func() {
		cancel()
		r.looking.Wait()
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
			return Find{}, msg.OutOfRetries.With("looks", h.Looks())
		}
		if _, err := r.await(ctx, r.startDue(ctx)); err != nil {
			return Find{}, err
		}
	}
	if err := r.finishLooks(ctx); err != nil {
		return Find{}, err
	}
	if err := r.askRivals(ctx); err != nil {
		return Find{}, err
	}
	return r.choose(), nil
}

// finishLooks holds a blind find back until the looks under way are in, or a card is seen.
// There is such a find at every turn, so a slower look would otherwise be abandoned every time.
func (r *round) finishLooks(ctx context.Context) error {
	underWay := maps.Clone(r.busy)
	for deadline := time.Now().Add(blindPatience); len(underWay) > 0 && r.best(r.finds).Blind && time.Now().Before(deadline); {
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
		if other.Watch != best.Watch && other.Blind { // it was not tried, so it is still due
			other.Watch.Looks, other.Watch.due = other.Watch.Looks-1, time.Time{}
		} else if other.Watch != best.Watch {
			r.Emit(other.Poll)
			other.Watch.Record()
		}
	}
	return best
}

// exhausted reports whether the looks are used up. An account that only fails does not keep the hunt alive.
func (r *round) exhausted() bool {
	return slices.ContainsFunc(r.Watches, r.outOfLooks) &&
		!slices.ContainsFunc(r.Watches, func(w *Watch) bool { return !r.outOfLooks(w) && !w.failing })
}

// startDue starts the looks that are due, and returns the wait for the next.
func (r *round) startDue(ctx context.Context) time.Duration {
	next := time.Hour
	for _, w := range slices.SortedStableFunc(slices.Values(r.Watches), func(a, b *Watch) int { return a.due.Compare(b.due) }) {
		if r.busy[w] || r.outOfLooks(w) || r.hasFound(w) {
			continue
		}
		if wait := r.until(w); wait > 0 && w.post.news(w) == nil {
			next = min(next, wait)
		} else {
			r.start(ctx, w)
		}
	}
	return next
}

// until is the wait for a watch's next look. Accounts that see the same shelves take turns, evenly spaced.
func (r *round) until(w *Watch) time.Duration {
	twins := slices.DeleteFunc(slices.Clone(r.Watches), func(other *Watch) bool { return other == w || !w.sameShelves(other) })
	wait, gap := time.Until(w.due), max(w.period, w.Account.Limiter.Spacing())/time.Duration(len(twins)+1)
	for _, twin := range twins {
		if twin.due.Before(w.due) && !r.busy[twin] && !r.outOfLooks(twin) {
			return max(wait, gap) // it goes first, and the wait is worked out again then
		}
		wait = max(wait, time.Until(twin.started.Add(gap)))
	}
	return wait
}

func (r *round) start(ctx context.Context, w *Watch) {
	r.busy[w], w.started = true, time.Now()
	r.looking.Go(func() {
		s := sighting{watch: w}
		var report *report
		if report, s.err = w.post.look(ctx, w); s.err == nil {
			w.pace.looking(report.left)
			s.candidates, s.err = w.takeIn(report, r.Now(), r.Avoid)
		}
		r.sightings <- s
	})
}

// await takes in the next sighting, and reports whether that or news came in time.
func (r *round) await(ctx context.Context, patience time.Duration) (came bool, err error) {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false, ctx.Err()
	case <-timer.C:
		return false, nil
	case <-r.news:
		return true, nil
	case s := <-r.sightings:
		if delete(r.busy, s.watch); ctx.Err() != nil || r.overdue() {
			return true, cmp.Or(ctx.Err(), context.DeadlineExceeded)
		}
		return true, r.takeIn(s)
	}
}

func (r *round) takeIn(s sighting) error {
	w := s.watch
	w.started = w.pace.lastLook // later, if it had to wait for the budget
	switch retryAfter, passing := account.Transient(s.err); {
	case passing:
		r.Failed(w, s.err, retryAfter)
		return nil
	case msg.PoweredOnByOthers.Is(s.err): // the job may be running by hand, so no other place will do
		return s.err
	case s.err != nil:
		return r.Drop(w, s.err)
	}
	w.Looks, w.failing = w.Looks+1, false
	poll := &event.Poll{Account: w.Account.Name, Look: w.Looks, MaxLooks: r.MaxLooks, Stock: summarize(s.candidates), OneOfMany: len(r.Watches) > 1}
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
	if w.waitFor(wait); !seen && !r.outOfLooks(w) {
		poll.NextIn = event.SecondsOf(wait)
	}
	if found {
		r.finds = append(r.finds, Find{best, w, poll})
		return nil
	} else if w.blind() && !slices.ContainsFunc(s.candidates, leftToAnotherHunt) {
		return r.Drop(w, msg.AllTooDear.With("account", w.Account.Name))
	}
	r.Emit(poll)
	w.Record()
	r.sayIfOnlyPrice(w, s.candidates)
	return nil
}

// leftToAnotherHunt reports whether a blind market's pool is refused for this turn only.
func leftToAnotherHunt(c Candidate) bool { return c.Refused == event.TooFew }

// askRivals gives each other market the chance to beat the best find so far.
func (r *round) askRivals(ctx context.Context) error {
	first := r.best(r.finds)
	asked, patience := []*Watch{first.Watch}, rivalPatience
	for _, w := range r.Watches {
		if w.failing || r.hasFound(w) || slices.ContainsFunc(asked, w.sameShelves) {
			continue
		}
		if asked = append(asked, w); w.Looks == 0 {
			patience = firstPatience
		}
		// A blind find is made at every turn, and must not set the others' pace.
		if hurry := !first.Blind || w.Looks == 0; hurry && !w.blind() && !r.busy[w] && time.Since(w.started) > rivalPatience {
			r.start(ctx, w)
		}
	}
	for deadline := time.Now().Add(patience); slices.ContainsFunc(asked, func(w *Watch) bool { return r.busy[w] }); {
		if came, err := r.await(ctx, time.Until(deadline)); !came || err != nil {
			return err
		}
	}
	return nil
}
