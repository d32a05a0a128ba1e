package sweep

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
)

// seat is the sweep's side of one holder. It is that run's [pool.Workload].
type seat struct {
	*board
	holder   string
	commands chan engine.Command

	// post is set while the machine can be reached and has answered.
	post *pool.Post
	// seeking is set during a step towards a machine, and ends it. paid is then set if one may bill already.
	seeking context.CancelFunc
	paid    bool
	// dismissed is set once the holder is no longer needed. revisiting is set while its stopped machine is started in order to be read.
	dismissed, revisiting bool
	// expectedBack is set from the machine's first answer until its holder ends.
	expectedBack bool
	// fruitful is set once a trial has ended or saved something there.
	fruitful bool

	// delivered is set while the machine is known to have all the trials assigned to it. asked lists the requests that it has received.
	delivered bool
	asked     []protocol.Request
	takenTo   int64
}

// slots is how many trials its machine runs at once, or is expected to. It needs the lock.
func (s *seat) slots() int {
	cards := s.sweep.Run.Job.Cards()
	if s.post != nil {
		cards = s.post.Lease.GPUs
	}
	return max(cards/s.sweep.Trials.GPUs, 1)
}

// Seek implements [pool.Workload].
func (s *seat) Seek(parent context.Context, paid bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	s.change(func() {
		if s.seeking, s.paid = cancel, paid; s.dismissed {
			cancel()
		}
	})
	return ctx, func() {
		cancel()
		s.change(func() { s.seeking = nil })
	}
}

// Attend implements [pool.Workload].
func (s *seat) Attend(ctx context.Context, post pool.Post, client agent.Client) {
	// Trials that have ended may be waiting to be read, beside those that run.
	const spareFollowers, shortestPause, longestPause = 3, 100 * time.Millisecond, 2 * time.Second
	v := visit{board: s.board, post: post, client: client, collects: true}
	followed, done := map[*model.Trial]bool{}, make(chan *model.Trial)
	defer func() {
		s.change(func() { s.post = nil })
		for range followed {
			<-done
		}
	}()
	for pause := shortestPause; ctx.Err() == nil; {
		changed := s.nextChange()
		var again <-chan time.Time
		if s.exchange(ctx, v) {
			again, pause = time.After(pause), min(2*pause, max(longestPause, client.Beat))
		}
		for _, t := range s.find(s.holder, model.TrialRunning, model.TrialEnded) {
			if !followed[t] && len(followed) < post.Lease.GPUs+spareFollowers {
				followed[t], pause = true, shortestPause
				go func() {
					v.follow(ctx, t)
					done <- t
				}()
			}
		}
		select {
		case t := <-done:
			delete(followed, t)
		case <-changed:
		case <-again:
		case <-ctx.Done():
		}
	}
}

// exchange makes the handout that is due, if any. It reports whether to ask again soon although nothing has changed here.
func (s *seat) exchange(ctx context.Context, v visit) (again bool) {
	handout, due := s.nextHandout()
	if !due {
		return false
	}
	receipt, err := v.client.HandOut(ctx, handout)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.delivered = false
		return true
	}
	s.takeReceipt(s.holder, receipt)
	s.mu.Lock()
	defer s.mu.Unlock()
	if took := s.env.Now().Sub(v.post.Lease.Began); s.post == nil && v.post.Lease.Rented() && took > 0 && receipt.TakenTo == 0 {
		s.quickestStart = min(cmp.Or(s.quickestStart, took), took)
	}
	if s.post == nil || len(handout.Add) > 0 {
		s.wake()
	}
	s.expectedBack = true
	s.post, s.delivered, s.takenTo, s.asked = &v.post, true, receipt.TakenTo, append(s.asked, handout.Ask...)
	return true
}

// nextHandout returns the next change to the machine's backlog.
// due is false if there is nothing to send, and no trial can have begun since the last.
func (s *seat) nextHandout() (h protocol.Handout, due bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h.TakenFrom = s.takenTo
	assigned := s.on(s.holder, model.TrialAssigned)
	if !s.delivered {
		h.Add = s.entries(assigned)
	}
	if s.post == nil || !s.delivered {
		return h, true
	}
	d := s.deal()
	if surplus := d.surplus[s]; surplus > 0 {
		h.Withdraw = s.folders(assigned[len(assigned)-surplus:])
	} else {
		h.Add = s.entries(s.assign(s.holder, d.waiting[:min(-surplus, len(d.waiting))]))
	}
	for request, holds := range map[protocol.Request]bool{protocol.NoMore: d.unbegun == 0, protocol.Proven: s.proven} {
		if holds && !slices.Contains(s.asked, request) {
			h.Ask = append(h.Ask, request)
		}
	}
	s.delivered = len(h.Add)+len(h.Withdraw) == 0 // a change counts as undelivered until the machine has answered
	mayHaveBegun := len(assigned) > 0 && len(s.on(s.holder, model.TrialRunning)) < s.slots()
	return h, !s.delivered || len(h.Ask) > 0 || mayHaveBegun
}

// Settle implements [pool.Workload]. What it leaves is settled once the holder has ended.
func (s *seat) Settle(ctx context.Context, post pool.Post, host attempt.Host) {
	const timeout = 2 * time.Minute
	_ = host.Call(ctx, timeout, func(client agent.Client) error {
		client.Folder = post.Folder
		return visit{board: s.board, post: post, client: client, collects: true}.settle(ctx)
	})
}

// world returns the environment in which the holder is driven.
func (s *seat) world() *engine.Env {
	env := *s.env
	env.Commands, env.Confirm, env.StopOnInterrupt = s.commands, nil, false
	env.Show = func(e event.Event) { s.news.fromHolder(s.holder, e) }
	return &env
}

// command does not wait: a holder that has two commands unread leaves at once.
func (s *seat) command(c engine.Command) {
	select {
	case s.commands <- c:
	default:
	}
}

func (b *board) newSeat(holder string) *seat {
	return &seat{board: b, holder: holder, commands: make(chan engine.Command, 2)}
}

// noteFruit records that a holder's machine has achieved something. The caller holds the lock.
func (b *board) noteFruit(holder string) {
	for _, s := range b.seats {
		s.fruitful = s.fruitful || s.holder == holder
	}
}
