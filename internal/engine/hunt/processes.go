package hunt

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/provider"
)

// Hunts in different processes share their polls through the ledger. Nothing wakes a hunt when another process has polled.
// Instead, when its own poll is due, it takes the latest that it has not seen, and counts its next wait from that one.
// So the hunts fall into step, and together poll as often as the fastest of them.

// storedReply is a reply as the ledger keeps it.
type storedReply struct {
	Page      provider.Page
	Number    int
	Instances []provider.Claim
}

// sharesAcrossProcesses reports whether the watch's polls may be of use to another process.
// The first may always be, because runs that began with this one may still be in preflight.
// A blind market's polls make no request, and only one run can wait for a clone of an instance.
func (w *Watch) sharesAcrossProcesses() bool {
	_, clones := w.Source.(*Clones)
	book := w.Account.Limiter.Ledger
	return book != nil && !clones && !w.blind() && (w.seen == nil || book.HasSeveralOpenRuns())
}

// pollWithOthers returns another process's poll that was asked for at or after since, or else polls for all of them.
func (w *Watch) pollWithOthers(ctx context.Context, since time.Time) (r *report, err error) {
	// A run that has just missed a poll of the offers may still use it. The user's instances may have changed by its own doing.
	if _, offers := w.Source.(*Market); offers && w.seen == nil && w.Account.Limiter.Ledger.HasSeveralOpenRuns() {
		since = since.Add(-staleAfter)
	}
	question := w.Account.Question("poll " + w.Source.topic())
	end, err := question.Turn(ctx, func() bool {
		r = w.storedReport(question, since)
		return r != nil
	})
	if err != nil {
		return nil, err
	}
	defer end()
	if r != nil {
		return r, nil
	}
	r, err = w.askMarket(ctx)
	if err == nil && r.err == nil {
		asked := w.Account.Limiter.Now().Add(-time.Since(r.left))
		r.stored = question.Publish(asked, storedReply{r.page, r.number, account.WithoutPasswords(r.instances)})
	}
	return r, err
}

// storedReport returns nil if the ledger has no poll that is new to the watch.
func (w *Watch) storedReport(question account.Question, since time.Time) *report {
	var stored storedReply
	answer, ok := question.Read(since, &stored)
	if !ok || w.seen != nil && w.seen.stored == answer.ID {
		return nil
	}
	now := w.Account.Limiter.Now()
	r := &report{
		reply: reply{stored.Page, stored.Number, account.WithoutPasswords(stored.Instances)}, stored: answer.ID,
		left: time.Now().Add(answer.Asked.Sub(now)), came: time.Now().Add(answer.Came.Sub(now)), reserved: map[string]int{},
	}
	r.stale = time.Since(r.came) > staleAfter
	if now.Sub(answer.Asked) > longestWait || w.seen != nil && r.left.Before(w.seen.left) {
		return nil
	}
	return r
}

// reserveAcrossProcesses reports whether the hunts of other processes have left a candidate enough cards.
func (w *Watch) reserveAcrossProcesses(r *report, c Candidate) bool {
	if r.stored == 0 || r.stale || c.Claim != nil { // which run gets one of the user's instances is settled at the order
		return true
	}
	idle := c.Idle + r.reserved[c.Key()]
	reserved, err := w.Account.Limiter.Ledger.Requests().ReserveCards(r.stored, c.Key(), c.GPUs, idle)
	return reserved || err != nil // at worst, an order is refused
}
