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
	by *Watch
	reply
	err        error
	left, came time.Time

	mu sync.Mutex
	// reserved counts the cards that hunts are going for, by [Candidate.Key].
	reserved map[string]int
}

// staleAfter is the age at which another hunt's poll is no longer worth acting on.
const staleAfter = 2 * time.Second

// join has news nudged whenever a poll of the watch's subject comes in, until leave is called.
func (c *SharedPolls) join(w *Watch, news chan<- struct{}) (leave func()) {
	key := subject{w.Account.Limiter.Account, w.Source.topic()}
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.feeds[key]
	if p == nil {
		p = (&feed{turn: make(chan struct{}, 1), listeners: map[*Watch]chan<- struct{}{}})
		if c.feeds == nil {
			c.feeds = map[subject]*feed{}
		}
		c.feeds[key] = p
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	w.feed, p.listeners[w] = p, news
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.listeners, w)
		if len(p.listeners) == 0 {
			delete(c.feeds, key)
		}
	}
}

// news returns a fresh report that the watch has not seen, or nil.
func (p *feed) news(w *Watch) *report {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latest == nil || p.latest == w.seen || time.Since(p.latest.came) > staleAfter {
		return nil
	}
	return p.latest
}

// poll returns another hunt's report, if one has just come or is on its way. Otherwise it asks the market.
func (p *feed) poll(ctx context.Context, w *Watch) (*report, error) {
	if r := p.news(w); r != nil {
		return r, nil
	}
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if r := p.news(w); r != nil {
		return r, nil
	}
	slot := ctx
	if !w.blind() { // there the slot is the order's
		var err error
		if slot, err = w.Account.Limiter.Reserve(ctx, ratelimit.Hunt); err != nil {
			return nil, err
		}
	}
	r := &report{by: w, left: time.Now(), reserved: map[string]int{}}
	r.reply, r.err = w.Source.fetch(slot)
	if ctx.Err() != nil { // its failure would say nothing of the market
		return nil, ctx.Err()
	}
	p.publish(r)
	return r, nil
}

func (p *feed) publish(r *report) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r.came, p.latest = time.Now(), r
	for w, news := range p.listeners {
		if w == r.by {
			continue
		}
		select {
		case news <- struct{}{}:
		default:
		}
	}
}
