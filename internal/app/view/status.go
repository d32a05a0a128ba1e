// Package view sums the ledger up for people: runs and spending.
// The terminal and the page both show what it returns.
package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Status is the summary of a run. Its JSON is that of `snipe status --json`.
type Status struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	State   string    `json:"state"`
	// Billing is set while its machine is on, as far as is known.
	Billing  bool `json:"billing"`
	ExitCode *int `json:"exit_code"`
	// StatusUnknown is set if the job's work ran in the background. Its state is then "ended", never "succeeded".
	StatusUnknown bool `json:"status_unknown,omitempty"`
	Polls         int  `json:"looks"`
	event.Machine
	SSH string `json:"ssh,omitempty"`
	// Cost is in the machine's currency. Costs has every currency that the run has paid in.
	Cost  bidding.Decimal `json:"cost"`
	Costs []bidding.Money `json:"costs,omitempty"`
	// CostAtMost is set if a machine went off at an unknown time.
	CostAtMost     bool      `json:"cost_at_most,omitempty"`
	LastCheckpoint time.Time `json:"last_checkpoint,omitzero"`
	Deadline       *Deadline `json:"deadline,omitempty"`
}

// Deadline is where a run with a deadline stands. Once the run is over, only At and Done are set.
type Deadline struct {
	At     time.Time      `json:"at"`
	Done   event.Seconds  `json:"done_seconds"`
	Slack  *event.Seconds `json:"slack_seconds,omitempty"`
	Choice event.Choice   `json:"choice,omitempty"`
	Reason *msg.Message   `json:"reason,omitempty"`
}

func deadlineOf(s *model.State, now time.Time) *Deadline {
	if !s.Job.HasDeadline() {
		return nil
	}
	d := &Deadline{At: s.Job.DueAt, Done: event.SecondsOf(s.WorkDone(now))}
	if s.Outcome == nil {
		d.Slack, d.Choice, d.Reason = new(event.SecondsOf(s.Slack(now))), s.Pool.Plan.Choice, s.Pool.Plan.Reason
	}
	return d
}

var stateNames = map[string]*msg.Template{
	"hunting": msg.StateHunting, "ordering": msg.StateOrdering, "starting": msg.StateStarting, "running": msg.StateRunning,
	"stopping": msg.StateStopping, "kept": msg.StateKept, "succeeded": msg.StateSucceeded, "failed": msg.StateFailed,
	"gave_up": msg.StateGaveUp, "stopped": msg.StateStopped, "ended": msg.StateEnded, "queued": msg.StateQueued, "off": msg.StateOff,
}

// States lists every value of [Status.State].
func States() []string { return slices.Sorted(maps.Keys(stateNames)) }

// StateName words a value of [Status.State].
func StateName(state string) *msg.Message { return stateNames[state].With() }

// leaseState is the state of a run that is on a lease.
func leaseState(s *model.State) string {
	switch l := s.Live(); {
	case l.Off():
		return "off"
	case l.State.Kept():
		return "kept"
	case l.State == model.Stopping, s.At(model.Ended):
		return "stopping"
	case s.At(model.Running) && s.Attempt().Queued:
		return "queued"
	case s.At(model.Running):
		return "running"
	}
	return "starting"
}

func stateOf(s *model.State) string {
	switch {
	case s.Live() != nil:
		return leaseState(s)
	case s.Pool.HasPendingOrder():
		return "ordering"
	case s.Outcome == nil && s.Pool.Committed():
		return "queued"
	case s.Outcome == nil:
		return "hunting"
	case s.Outcome.Succeeded() && s.StatusUnknown():
		return "ended"
	case s.Outcome.Succeeded():
		return "succeeded"
	case s.EndedBy(model.Unseen):
		return "ended"
	case s.Attempt() != nil && s.Attempt().Result != nil && s.Attempt().Result.Limit != nil:
		return "stopped"
	case s.Outcome.Status == msg.StatusGaveUp && s.Outcome.Reason != nil:
		return "gave_up"
	case s.Outcome.Status == msg.StatusInterrupted, msg.Interrupted.Is(s.Outcome.Reason):
		return "stopped"
	}
	return "failed"
}

// StatusOf sums a run up.
func StatusOf(s *model.State, now time.Time) Status {
	live := s.Live()
	status := Status{
		ID: s.ID, Name: s.Name, Created: s.Created, State: stateOf(s), StatusUnknown: s.StatusUnknown(),
		Billing: live != nil && live.Bills() && !live.Off(), Polls: s.Pool.Polls,
		Machine: event.Machine{Account: strings.Join(s.Pool.Markets, ",")}, Costs: s.Pool.Costs(now), Deadline: deadlineOf(s, now),
		CostAtMost: slices.ContainsFunc(s.Pool.Leases, func(l *model.Lease) bool { return l.AtMost }),
	}
	for _, a := range s.Attempts {
		status.LastCheckpoint = cmp.Or(a.LastCheckpoint, status.LastCheckpoint)
	}
	if l := s.Pool.Lease(); l != nil {
		status.Machine = l.Describe(l.Account)
	}
	if len(status.Costs) > 0 {
		last := status.Costs[len(status.Costs)-1]
		status.Cost, status.Currency = last.Amount, last.Currency
	}
	if live != nil {
		status.SSH = live.SSH
		if result := s.Attempt().Result; result != nil {
			status.ExitCode = &result.ExitCode
		}
	}
	if s.Outcome != nil && status.State != "ended" {
		status.ExitCode = &s.Outcome.Status
	}
	return status
}

// StateText words the state, with a failure's exit status or the reason for a deadline's choice.
func (s Status) StateText(lang msg.Lang) string {
	text := StateName(s.State).In(lang)
	if s.State == "ended" && s.StatusUnknown {
		text = msg.StateUnknown.With().In(lang)
	}
	if s.State == "kept" && s.ExitCode != nil && *s.ExitCode != 0 {
		text = msg.StateKeptFailed.With("status", *s.ExitCode).In(lang)
	}
	if s.State == "failed" {
		text += fmt.Sprintf(" (%d)", *s.ExitCode)
	}
	if s.Deadline != nil && s.Deadline.Reason != nil {
		return msg.StateWithPlan.With("state", text, "reason", s.Deadline.Reason).In(lang)
	}
	return text
}

// CostText writes what the run has cost, in every currency, or a dash.
func (s Status) CostText() string {
	cost := cmp.Or(event.Sum(s.Costs), "-")
	if s.CostAtMost {
		cost = "≤" + cost
	}
	return cost
}
