// Package ratelimit keeps an account within its requests per minute, across every snipe process.
//
// A token bucket cannot do that alone: with a burst of two it lets an eleventh request into the
// minute, and with a burst of one it makes the order wait. So the send times are kept in the ledger.
package ratelimit

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

const (
	// DefaultRate is the requests allowed in any 60 seconds.
	DefaultRate = 10
	// MinRate leaves room for a poll and an order.
	MinRate = 2

	// window has a second to spare, because requests do not arrive as evenly as they leave.
	window         = 61 * time.Second
	requestTimeout = 30 * time.Second
	// longWait is one that a person would wonder about.
	longWait = 10 * time.Second
	// startRequests is what a machine needs between its order and its job: its timer set and cleared, and two listings.
	startRequests = timerRequests + 2
	timerRequests = 2
)

// Rank is what a request is for. When requests wait, the highest goes first.
type Rank int

// The ranks. A request without one is a Hunt. From Paid on, a machine may be billing while the request waits.
const (
	// Hunt is preflight, or a poll for a free card.
	Hunt Rank = iota
	// Poll is a listing that holds nothing up.
	Poll
	Order
	// Paid is a listing without which a machine that bills cannot be reached.
	Paid
	// Reconcile puts a machine's timer, key or bid in order, or finds out what a call has done.
	Reconcile
	Stop
)

type (
	rankKey   struct{}
	ticketKey struct{}
)

// For marks the requests made with the returned context.
func For(ctx context.Context, rank Rank) context.Context {
	return context.WithValue(ctx, rankKey{}, rank)
}

// Limiter is one account's. It is an [http.RoundTripper] that charges each request.
type Limiter struct {
	// Ledger has the other processes' requests. Without it, only this Limiter's own count.
	Ledger *ledger.Ledger
	// Process has this process's requests, whichever Limiter has sent them. Without it, the Limiter remembers only its own.
	Process *Memory
	// Account identifies the account itself, whatever a configuration calls it.
	Account string
	Rate    int
	Now     clock.Clock
	Next    http.RoundTripper
	// Waiting, if set, is told of a long wait.
	Waiting func(time.Duration)

	own Memory
}

// Memory has the latest send times for each account, by a clock that never jumps. It needs no disk. The zero value is ready for use.
type Memory struct {
	mu   sync.Mutex
	sent map[string][]time.Time
}

// Spacing is the shortest even gap between polls that leaves one request a minute for an order.
func (l *Limiter) Spacing() time.Duration { return window / time.Duration(l.Rate-1) }

// Reserve waits for a slot, and returns a context whose first request uses it and leaves at once.
// That lets a caller decide at the moment of sending, and be interrupted safely until then.
func (l *Limiter) Reserve(ctx context.Context, rank Rank) (context.Context, error) {
	return l.reserve(ctx, l.send(rank))
}

// ReserveOrder is Reserve for an order. It also keeps polls and other orders from using up the requests that its machine will need.
// One whose listings are shared with other machines needs only those for its timer.
func (l *Limiter) ReserveOrder(ctx context.Context, sharesListings bool) (context.Context, error) {
	send := l.send(Order)
	if send.Hold = startRequests; sharesListings {
		send.Hold = timerRequests
	}
	return l.reserve(ctx, send)
}

// OrderFailed frees the requests that ReserveOrder has kept for a machine.
func (l *Limiter) OrderFailed() {
	if l.Ledger != nil {
		_ = l.Ledger.Requests().DropHold(l.Account) // otherwise they are free in a minute
	}
}

// Room estimates how many requests a machine that has just been ordered can have within that time.
func (l *Limiter) Room(within time.Duration) int {
	if l.Ledger == nil {
		return l.Rate
	}
	sent, held, _ := l.Ledger.Requests().SentSince(l.Account, l.Now().Add(max(within, 0)-window)) // on an error there seems to be room
	heldForOthers := max(held-startRequests, 0)
	return l.Rate - sent - heldForOthers
}

func (l *Limiter) reserve(ctx context.Context, send ledger.Send) (context.Context, error) {
	if err := l.wait(ctx, send); err != nil {
		return nil, err
	}
	return context.WithValue(For(ctx, Rank(send.Rank)), ticketKey{}, new(atomic.Bool)), nil
}

func (l *Limiter) send(rank Rank) ledger.Send {
	send := ledger.Send{Account: l.Account, Limit: l.Rate, Window: window, Rank: int(rank), Paid: rank >= Paid}
	if rank == Hunt { // one request of each minute is kept for the order
		send.Limit--
	}
	return send
}

func (l *Limiter) wait(ctx context.Context, send ledger.Send) error {
	for ctx.Err() == nil {
		wait := l.try(send)
		if wait == 0 {
			return nil
		}
		if wait > longWait && l.Waiting != nil {
			l.Waiting(wait)
		}
		_ = clock.Sleep(ctx, wait) // the loop checks
	}
	return ctx.Err()
}

// try takes a slot and returns 0, or returns how long to wait before trying again.
func (l *Limiter) try(send ledger.Send) time.Duration {
	memory := cmp.Or(l.Process, &l.own)
	memory.mu.Lock()
	defer memory.mu.Unlock()
	sent, wait := memory.sent[l.Account], time.Duration(0)
	if blocker := len(sent) - send.Limit; blocker >= 0 {
		wait = max(window-time.Since(sent[blocker]), 0)
	}
	send.NotBefore = wait
	if l.Ledger != nil {
		// A full disk must not keep a bill running, so calls then go on by this process's own count.
		if shared, err := l.Ledger.Requests().TrySend(send, l.Now()); err == nil {
			wait = max(wait, shared)
		}
	}
	if wait == 0 {
		memory.note(l.Account)
	}
	return wait
}

// note records a request that leaves now. It needs m.mu held.
func (m *Memory) note(account string) {
	if m.sent == nil {
		m.sent = map[string][]time.Time{}
	}
	recent := slices.DeleteFunc(m.sent[account], func(at time.Time) bool { return time.Since(at) >= window })
	m.sent[account] = append(recent, time.Now())
}

// Charge returns when one request may leave: at once if the context has a slot that is still unused.
func (l *Limiter) Charge(ctx context.Context) error {
	if used, _ := ctx.Value(ticketKey{}).(*atomic.Bool); used != nil && !used.Swap(true) {
		return nil
	}
	rank, _ := ctx.Value(rankKey{}).(Rank)
	return l.wait(ctx, l.send(rank))
}

// RoundTrip implements [http.RoundTripper].
func (l *Limiter) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if err := l.Charge(ctx); err != nil {
		// Shaped like a failed dial, which drivers know to mean that nothing was sent.
		return nil, &net.OpError{Op: "dial", Net: "ratelimit", Err: err}
	}

	// The time limit starts here, after the wait, and lasts until the body is read.
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	reply, err := l.Next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel()
		return nil, err
	}
	reply.Body = cancelOnClose{reply.Body, cancel}
	return reply, nil
}

type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (c cancelOnClose) Close() error {
	defer c.cancel()
	return c.ReadCloser.Close()
}
