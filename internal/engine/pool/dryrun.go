package pool

import (
	"cmp"
	"context"

	"github.com/gpu-snipe/snipe/internal/engine/queue"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// survey shows what would be taken now.
func (p preflight) survey(ctx context.Context) error {
	for _, place := range p.places.All {
		if p.surveyPlace(ctx, place) {
			return nil
		}
	}
	if len(p.accounts.All) == 0 {
		return msg.NothingToTake.With()
	}
	find, err := p.hunter.Survey(ctx)
	if err != nil {
		return err
	}
	account, rental := find.Watch.Account.Name, p.accounts.RentalOf(find)
	if err := p.accounts.Meter().CheckAffordable(rental); err != nil {
		return err
	}
	if p.run.Job.Spot && !find.Spot && !find.Discounted && !p.run.Job.HasDeadline() {
		p.log.Notice(msg.NoSpotThere.With("account", account))
	}
	announcer{p.supervisor}.announceTerms(p.accounts.Named(account))
	p.log.Emit(&event.Offer{Machine: rental.Describe(account), Host: find.Host, Image: find.Image})
	return nil
}

// surveyPlace reports, and shows, whether a shared server or a cluster could take the job now.
func (p preflight) surveyPlace(ctx context.Context, place *queue.Place) bool {
	if place.Dropped != nil || place.Validate(ctx) != nil {
		return false
	}
	if place.IsCluster() {
		p.log.Notice(msg.WouldSubmit.With("place", place))
		return true
	}
	client, _ := place.Connected()
	want := queuedWork{p.session}.Want(place.SharedAccount)
	survey, err := client.Survey(ctx, want.Idleness)
	idle := survey.Idle(want)
	if err != nil || len(idle) < want.Min {
		return false
	}
	machine := event.Machine{Account: place.Account, Instance: cmp.Or(place.Host, place.Account), GPU: idle[0].Name, GPUs: min(len(idle), cmp.Or(want.Max, len(idle)))}
	p.log.Emit(&event.Offer{Machine: machine, Host: place.Host})
	return true
}
