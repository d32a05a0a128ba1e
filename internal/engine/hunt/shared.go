package hunt

import (
	"context"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
)

// SharedPolls lets the hunts of one process share their polls. Among those that ask one account
// the same thing, whichever is due first polls for all, and each free card goes to one of them.
// The zero value is ready for use.
type SharedPolls struct {
	mu    sync.Mutex
	feeds map[subject]*feed
}

type subject struct{ account, topic string }

// feed is where the polls of one subject are made, one at a time.
type feed struct {
	turn chan struct{}

	mu        sync.Mutex
	listeners map[*Watch]chan<- struct{}
	latest    *report
}

// report is the outcome of one poll.
type report struct {
	// by is nil if the poll was another process's.
	by *Watch
	reply
	err        error
	left, came time.Time
	// stored is its id in the ledger, if it is there.
	stored int64
	// stale is set if it was too old to order from when it was read. It still shows that there was nothing to take.
	stale bool

	mu sync.Mutex
	// reserved counts the cards that hunts are going for, by [Candidate.Key].
	reserved map[string]int
}

// staleAfter is the age at which another hunt's poll is no longer worth acting on.
const staleAfter = 2 * time.Second

// join signals on news whenever a poll of the watch's subject comes in, until leave is called.
func (s *SharedPolls) join(w *Watch, news chan<- struct{}) (leave func()) {
	key := subject{w.Account.Limiter.Account, w.Source.topic()}
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.feeds[key]
	if f == nil {
		f = &feed{turn: make(chan struct{}, 1), listeners: map[*Watch]chan<- struct{}{}}
		if s.feeds == nil {
			s.feeds = map[subject]*feed{}
		}
		s.feeds[key] = f
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	w.feed, f.listeners[w] = f, news
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.listeners, w)
		if len(f.listeners) == 0 {
			delete(s.feeds, key)
		}
	}
}

// news returns a fresh report that the watch has not seen, or nil.
func (f *feed) news(w *Watch) *report {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.latest == nil || f.latest == w.seen || time.Since(f.latest.came) > staleAfter {
		return nil
	}
	return f.latest
}

// poll returns another hunt's report, if one has just come or is on its way. Otherwise it asks the market.
// A poll from another process counts if it was asked for at or after since.
func (f *feed) poll(ctx context.Context, w *Watch, since time.Time) (r *report, err error) {
	if r := f.news(w); r != nil {
		return r, nil
	}
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if r := f.news(w); r != nil {
		return r, nil
	}
	if w.sharesAcrossProcesses() {
		r, err = w.pollWithOthers(ctx, since)
	} else {
		r, err = w.askMarket(ctx)
	}
	if err == nil && !r.stale {
		f.publish(r, w)
	}
	return r, err
}

// askMarket fails only if it is interrupted. The market's failure is in the report.
func (w *Watch) askMarket(ctx context.Context) (r *report, err error) {
	slot := ctx
	if !w.blind() { // on a blind market, the order is the only request
		slot, err = w.Account.Limiter.Reserve(ctx, ratelimit.Hunt)
		if err != nil {
			return nil, err
		}
	}
	r = &report{by: w, left: time.Now(), reserved: map[string]int{}}
	r.reply, r.err = w.Source.fetch(slot)
	r.came = time.Now()
	return r, ctx.Err()
}

func (f *feed) publish(r *report, from *Watch) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.latest = r
	for w, news := range f.listeners {
		if w == from {
			continue
		}
		select {
		case news <- struct{}{}:
		default:
		}
	}
}
