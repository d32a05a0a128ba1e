package protocol

import (
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// Limits end a run whether or not its controller is there.
type Limits struct {
	Time   Allowance `json:"time,omitzero"`
	Budget Allowance `json:"budget,omitzero"`
	// Until also runs down while the machine is off.
	Until Allowance `json:"until,omitzero"`
	// Rise is the factor by which the controller may raise the price while the machine is off.
	Rise float64 `json:"rise,omitempty"`
	// IdleStop ends a job whose cards have had no load for that long.
	IdleStop time.Duration `json:"idle_stop,omitempty"`
	// Extended is how much time the user had added to Time and Until when these were worked out.
	Extended time.Duration `json:"extended,omitempty"`
}

// Extension tells a running agent that the user has raised its job's limits.
type Extension struct {
	// Limits are what is left now. They include those that the job has inherited with its machine.
	Limits Limits `json:"limits"`
	// StayOn is how long from now the machine is not stopped for being idle.
	StayOn time.Duration `json:"stay_on,omitempty"`
	// Shared is set on a machine that is not rented, which has no guard.
	Shared bool `json:"shared,omitempty"`
}

// Allowance is the machine time that one limit still leaves. Without a Reason there is no such limit.
// It is a length of time, because the machine's clock may differ from the controller's.
type Allowance struct {
	Left   time.Duration `json:"left"`
	Reason *msg.Message  `json:"reason"`
}

// First returns the allowance that runs out first.
func (l Limits) First() Allowance {
	first := l.Time
	for _, other := range []Allowance{l.Budget, l.Until} {
		if other.Reason != nil && (first.Reason == nil || other.Left < first.Left) {
			first = other
		}
	}
	return first
}

// After returns what is left after that much machine time.
func (l Limits) After(used time.Duration) Limits {
	l.Time.Left, l.Budget.Left, l.Until.Left = l.Time.Left-used, l.Budget.Left-used, l.Until.Left-used
	return l
}

// Reserve returns how much time before the limit is kept for the job's own save, the last checkpoint and the results.
func (l Allowance) Reserve() time.Duration { return min(l.Left/10, 10*time.Minute) }

// Notice is how long before its end the user is warned of it. It is 0 for one that is too short for that to be of use.
func (l Allowance) Notice() time.Duration {
	if l.Left < 30*time.Minute {
		return 0
	}
	return min(l.Left/6, 15*time.Minute)
}

// Deadline is an allowance by the machine's clock. Without a Reason there is none.
type Deadline struct {
	At     time.Time    `json:"at"`
	Reason *msg.Message `json:"reason"`
}

// Deadline returns when the first of the limits is reached, if they are counted from that time.
func (l Limits) Deadline(from time.Time) Deadline {
	first := l.First()
	return Deadline{At: from.Add(first.Left), Reason: first.Reason}
}

// Allowance returns what the deadline leaves.
func (d Deadline) Allowance(now time.Time) Allowance {
	return Allowance{Left: d.At.Sub(now), Reason: d.Reason}
}

// Earlier returns the deadline that comes first.
func (d Deadline) Earlier(other Deadline) Deadline {
	if other.Reason != nil && (d.Reason == nil || other.At.Before(d.At)) {
		return other
	}
	return d
}
