package runner

import (
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/guard"
	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/agent/poll"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// A job on a named machine waits for its files, then for the run that it comes after, and then for cards.

// awaitTurn returns once the job may begin.
func (r *rental) awaitTurn(ctx context.Context) error {
	// The cards are read while the files are on their way.
	all, fit, unfit := r.worker.cards.check(ctx)
	if err := r.awaitGo(ctx, goTimeout); err != nil {
		return err
	}
	if unfit != nil {
		return msg.MachineUnfit.With("instance", r.spec.Instance, "detail", unfit)
	}
	if err := r.awaitPredecessor(ctx); err != nil || len(fit) == 0 {
		return err
	}
	keys, err := r.awaitCards(ctx, fit)
	if err == nil {
		r.worker.cards.take(all, slices.DeleteFunc(fit, func(card gpu.Card) bool { return !slices.Contains(keys, card.Key()) }))
	}
	return err
}

// awaitCards returns the keys of the cards that the guard gives the job.
func (r *rental) awaitCards(ctx context.Context, fit []gpu.Card) ([]string, error) {
	claim := guard.Claim{Turn: *r.spec.Queue}
	for _, card := range fit {
		claim.Among = append(claim.Among, card.Key())
	}
	if err := r.guard().Enqueue(ctx, claim); err != nil {
		return nil, err
	}
	var said event.Waiting
	for pace := poll.NewPace(); ; {
		standing, err := r.guard().Standing() // on a full disk the guard tries again
		if standing.Cards != nil {
			return standing.Cards, nil
		}
		if now := (event.Waiting{Host: r.spec.Instance, Idle: standing.Free, Need: claim.Min, Ahead: standing.Ahead}); err == nil && now != said {
			said = now
			r.events.Emit(&now)
		}
		if err := pace.Wait(ctx); err != nil {
			return nil, err
		}
	}
}

// awaitPredecessor returns once the job that this one comes after has ended, with an error unless that has succeeded.
func (a *attempt) awaitPredecessor(ctx context.Context) error {
	after := a.spec.After
	if after == nil {
		return nil
	}
	folder := protocol.FolderOf(a.folder.Root(), after.Folder)
	for said := false; ; said = true {
		// Its life is read first, so that a result which is written just before its end is not missed.
		mayGoOn := folder.HasSpec() || folder.Alive()
		switch result := lastResult(folder); {
		case result != nil && result.KnownToHaveSucceeded():
			return nil
		case !mayGoOn, result != nil && result.Ending != event.TimeLimit:
			return msg.PredecessorFailed.With("run", after.Run)
		case !said:
			a.events.Emit(&event.Waiting{Host: a.spec.Instance, After: after.Run})
		}
		if err := clock.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

func lastResult(folder protocol.Folder) (result *event.Finished) {
	for _, record := range folder.Records() {
		if finished, ok := record.Event.Body.(*event.Finished); ok {
			result = finished
		}
	}
	return result
}

// takeCardsInTurn joins a shared server's queue once the job that this one comes after has succeeded.
func (q *queued) takeCardsInTurn(ctx context.Context) (*lab.Reservation, error) {
	if err := q.awaitPredecessor(ctx); err != nil {
		return nil, err
	}
	return q.takeCards(ctx)
}

// release gives a shared server's cards back.
func (q *queued) release(ctx context.Context, reservation *lab.Reservation) {
	if q.spec.Shared.HoldsCards {
		reservation.ReleaseAndHold(ctx)
	} else {
		reservation.Release()
	}
}
