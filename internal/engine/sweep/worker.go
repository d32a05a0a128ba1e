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

// worker is the sweep's side of one holder. It is that run's [pool.Workload].
type worker struct {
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
	// progressed is set once a trial has ended or saved something there.
	progressed bool

	// delivered is set while the machine is known to have all the trials assigned to it. asked lists the requests that it has received.
	delivered bool
	asked     []protocol.Request
	takenTo   int64
}

// slots is how many trials its machine runs at once, or is expected to. It needs the lock.
func (w *worker) slots() int {
	cards := w.sweep.Run.Job.Cards()
	if w.post != nil {
		cards = w.post.Lease.GPUs
	}
	return max(cards/w.sweep.Trials.GPUs, 1)
}

// Seek implements [pool.Workload].
func (w *worker) Seek(parent context.Context, paid bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	w.change(func() {
		if w.seeking, w.paid = cancel, paid; w.dismissed {
			cancel()
		}
	})
	return ctx, func() {
		cancel()
		w.change(func() { w.seeking = nil })
	}
}

// Attend implements [pool.Workload].
func (w *worker) Attend(ctx context.Context, post pool.Post, client agent.Client) {
	// Trials that have ended may be waiting to be read, beside those that run.
	const spareFollowers, shortestPause, longestPause = 3, 100 * time.Millisecond, 2 * time.Second
	v := visit{board: w.board, post: post, client: client, collects: true}
	followed, done := map[*model.Trial]bool{}, make(chan *model.Trial)
	defer func() {
		w.change(func() { w.post = nil })
		for range followed {
			<-done
		}
	}()
	for pause := shortestPause; ctx.Err() == nil; {
		changed := w.nextChange()
		var again <-chan time.Time
		if w.exchange(ctx, v) {
			again, pause = time.After(pause), min(2*pause, max(longestPause, client.Beat))
		}
		for _, t := range w.find(w.holder, model.TrialRunning, model.TrialEnded) {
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
func (w *worker) exchange(ctx context.Context, v visit) (again bool) {
	handout, due := w.nextHandout()
	if !due {
		return false
	}
	receipt, err := v.client.HandOut(ctx, handout)
	if err != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.delivered = false
		return true
	}
	w.takeReceipt(w.holder, receipt)
	w.mu.Lock()
	defer w.mu.Unlock()
	if took := w.env.Now().Sub(v.post.Lease.Began); w.post == nil && v.post.Lease.Rented() && took > 0 && receipt.TakenTo == 0 {
		w.quickestStart = min(cmp.Or(w.quickestStart, took), took)
	}
	if w.post == nil || len(handout.Add) > 0 {
		w.wake()
	}
	w.expectedBack = true
	w.post, w.delivered, w.takenTo, w.asked = &v.post, true, receipt.TakenTo, append(w.asked, handout.Ask...)
	return true
}

// nextHandout returns the next change to the machine's backlog.
// due is false if there is nothing to send, and no trial can have begun since the last.
func (w *worker) nextHandout() (h protocol.Handout, due bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	h.TakenFrom = w.takenTo
	assigned := w.on(w.holder, model.TrialAssigned)
	if !w.delivered {
		h.Add = w.entries(assigned)
	}
	if w.post == nil || !w.delivered {
		return h, true
	}
	d := w.deal()
	if surplus := d.surplus[w]; surplus > 0 {
		h.Withdraw = w.folders(assigned[len(assigned)-surplus:])
	} else {
		h.Add = w.entries(w.assign(w.holder, d.waiting[:min(-surplus, len(d.waiting))]))
	}
	for request, holds := range map[protocol.Request]bool{protocol.NoMore: d.unbegun == 0, protocol.Proven: w.proven} {
		if holds && !slices.Contains(w.asked, request) {
			h.Ask = append(h.Ask, request)
		}
	}
	w.delivered = len(h.Add)+len(h.Withdraw) == 0 // a change counts as undelivered until the machine has answered
	mayHaveBegun := len(assigned) > 0 && len(w.on(w.holder, model.TrialRunning)) < w.slots()
	return h, !w.delivered || len(h.Ask) > 0 || mayHaveBegun
}

// Settle implements [pool.Workload]. What it leaves is settled once the holder has ended.
func (w *worker) Settle(ctx context.Context, post pool.Post, host attempt.Host) {
	const timeout = 2 * time.Minute
	_ = host.Call(ctx, timeout, func(client agent.Client) error {
		client.Folder = post.Folder
		return visit{board: w.board, post: post, client: client, collects: true}.settle(ctx)
	})
}

// world returns the environment in which the holder is driven.
func (w *worker) world() *engine.Env {
	env := *w.env
	env.Commands, env.Confirm, env.StopOnInterrupt = w.commands, nil, false
	env.Show = func(e event.Event) { w.news.fromHolder(w.holder, e) }
	return &env
}

// command does not wait: a holder that has two commands unread leaves at once.
func (w *worker) command(c engine.Command) {
	select {
	case w.commands <- c:
	default:
	}
}

func (b *board) newWorker(holder string) *worker {
	return &worker{board: b, holder: holder, commands: make(chan engine.Command, 2)}
}

// noteProgress records that a holder's machine has achieved something. The caller holds the lock.
func (b *board) noteProgress(holder string) {
	for _, w := range b.workers {
		w.progressed = w.progressed || w.holder == holder
	}
}
