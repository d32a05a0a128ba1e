package model

import (
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Plan is what a run with a deadline has chosen, and what it has learnt of the markets.
type Plan struct {
	Choice event.Choice `json:"choice,omitempty"`
	Reason *msg.Message `json:"reason,omitempty"`
	Since  time.Time    `json:"since,omitzero"`

	// Spells are spot's availability up to SeenAt, when it was as Available says.
	Spells    []bidding.Spell `json:"spells,omitempty"`
	SeenAt    time.Time       `json:"seen_at,omitzero"`
	Available bool            `json:"available,omitempty"`
	// The prices are the last seen, per GPU-hour.
	SpotPrice     bidding.Money `json:"spot_price,omitzero"`
	OnDemandPrice bidding.Money `json:"on_demand_price,omitzero"`
	// Told has the codes of the alarms that have been raised, and still stand.
	Told []string `json:"told,omitempty"`
}

// Progress is what an attempt's job has got done.
type Progress struct {
	// Startup is the time from the order to the job's first start.
	Startup time.Duration `json:"startup,omitempty"`
	// Safe is how much of the job's running time is in checkpoints, and Saves how many those are.
	Safe  time.Duration `json:"safe,omitempty"`
	Saves int           `json:"saves,omitempty"`
	// SaveTime is how long the last one took.
	SaveTime time.Duration `json:"save_time,omitempty"`
	// UnsavedSince is when the job last started or was saved.
	UnsavedSince time.Time `json:"unsaved_since,omitzero"`
}

// DearerThanOnDemand reports whether a bid is known to save nothing.
func (p *Plan) DearerThanOnDemand(bid bidding.Money, rates bidding.Rates) bool {
	bid, ok := rates.Convert(bid, p.OnDemandPrice.Currency)
	return ok && !p.OnDemandPrice.IsZero() && bid.Amount >= p.OnDemandPrice.Amount
}

// Unsaved is the running time that would go with the live machine.
func (s *State) Unsaved(now time.Time) time.Duration {
	if !s.At(Running) || s.Attempt().UnsavedSince.IsZero() || s.Live().Off() {
		return 0
	}
	return max(now.Sub(s.Attempt().UnsavedSince), 0)
}

// WorkDone is the running time that is safe in checkpoints, and that of the live job since its last.
func (s *State) WorkDone(now time.Time) (done time.Duration) {
	for _, a := range s.Attempts {
		done += a.Safe
	}
	return done + s.Unsaved(now)
}

// Slack is how long the run can go without progress and still meet its deadline.
func (s *State) Slack(now time.Time) time.Duration {
	return s.Job.DueAt.Sub(now) - max(s.Job.Work-s.WorkDone(now), 0)
}
