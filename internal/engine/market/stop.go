package market

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// stop is one stop of an instance, from the request to its confirmation.
type stop struct {
	as     *Accounts
	market *Market
	id     string
	// seenRunning is set if the instance is known to have been on. Any other may look off, or be missing, only because it is new.
	seenRunning bool
	// overtaken reports whether the instance runs in a boot that someone else began, which ends the stop. It may be nil.
	overtaken func(provider.Claim) bool

	// asked is monotonic, and accepted by the wall clock.
	asked, accepted time.Time
	refusal         error
	// offs and misses count the latest listings that showed it off, and that lacked it.
	offs, misses int
}

func (as *Accounts) newStop(m *Market, id string, seenRunning bool) *stop {
	return &stop{as: as, market: m, id: id, seenRunning: seenRunning}
}

// run repeats the request until the market shows the instance off or gone, and returns how it showed it.
func (s *stop) run(ctx context.Context) (off provider.Claim, err error) {
	s.ask(ctx)
	if s.refusal == nil {
		_ = clock.Sleep(ctx, s.market.PollInterval()*5/4) // no machine is off sooner; the listing checks the context
	}
	err = s.as.awaitListing(ctx, s.market, ratelimit.Reconcile, outageTimeout, func(instances []provider.Claim, asked time.Time) (bool, error) {
		off, _ = findInstance(instances, s.id)
		if s.confirmedBy(off, asked) || s.overtaken != nil && s.overtaken(off) {
			return true, nil
		}
		// Do not stop a boot that someone else began. Once a keep-alive's own boot has been seen running, a pending one cannot be ours.
		anothersBoot := s.as.Purpose == KeepAlive && s.seenRunning && off.State == provider.Pending
		if s.dueAgain(off, asked) && !anothersBoot {
			s.ask(ctx)
		}
		return false, nil
	})
	if msg.WaitedInVain.Is(err) && s.refusal != nil {
		err = s.market.Explain(s.refusal)
	}
	return off, err
}

func (s *stop) ask(ctx context.Context) {
	s.asked = time.Now()
	s.refusal = s.market.Provider.Stop(ratelimit.For(ctx, ratelimit.Stop), s.id)
	if s.refusal == nil {
		s.accepted = s.as.Env.Now()
	}
}

// refusedForGood reports whether the market has refused the last request in a way that it would repeat.
func (s *stop) refusedForGood() bool { return provider.Undone(s.refusal) && !transient(s.refusal) }

// confirmedBy reports whether this listing confirms the stop.
// A single listing may be stale, so one is enough only after the market has accepted the request.
func (s *stop) confirmedBy(instance provider.Claim, asked time.Time) bool {
	switch {
	case instance.ID == "":
		s.offs, s.misses = 0, s.misses+1
	case instance.State.Off():
		s.offs, s.misses = s.offs+1, 0
	default:
		s.offs, s.misses = 0, 0
	}
	hasFailed := instance.State == provider.Failed && asked.Sub(s.as.orderedAt) > staleFailure
	notNew := s.seenRunning || s.as.mustShowOrder(asked) || hasFailed
	gone := s.misses >= 2 && notNew
	if !s.accepted.IsZero() {
		return s.offs > 0 || gone
	}
	alreadyOff := s.offs >= 2 && notNew && !s.market.Traits().Wakes && s.refusedForGood()
	return gone || alreadyOff
}

// dueAgain reports whether to repeat the request.
func (s *stop) dueAgain(instance provider.Claim, asked time.Time) bool {
	const askAgain = 20 * time.Second
	mayComeOn := instance.State.Off() && (s.market.Traits().Wakes || !s.refusedForGood())
	unanswered := s.refusal != nil && (instance.State == provider.Running || mayComeOn)
	return unanswered || instance.State != provider.Stopping && asked.Sub(s.asked) >= askAgain
}
