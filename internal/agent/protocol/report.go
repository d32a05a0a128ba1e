package protocol

import (
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// UseKind is a way in which a machine is used.
type UseKind string

// The kinds of use, the most telling first.
const (
	UseJob     UseKind = "job"
	UseGPU     UseKind = "gpu"
	UseCPU     UseKind = "cpu"
	UseDisk    UseKind = "disk"
	UseNetwork UseKind = "network"
	UseInput   UseKind = "input"
	// UseSession is a login, an editor or a notebook that is open, and may be silent.
	UseSession UseKind = "session"
	// UseUnknown is a signal that cannot be read.
	UseUnknown UseKind = "unknown"
)

var useKinds = []UseKind{UseJob, UseGPU, UseCPU, UseDisk, UseNetwork, UseInput, UseSession, UseUnknown}

// Use is one thing that keeps a machine on.
type Use struct {
	Kind UseKind `json:"kind"`
	// What names the run, the card, the program or the signal.
	What string `json:"what,omitempty"`
}

// Active reports whether it is work or input. Any other use only makes the guard wait longer.
func (u Use) Active() bool { return u.Kind != UseSession && u.Kind != UseUnknown }

// Message words the use.
func (u Use) Message() *msg.Message {
	switch u.Kind {
	case UseJob:
		return msg.UseJob.With("run", u.What)
	case UseGPU:
		return msg.UseGPU.With("index", u.What)
	case UseCPU:
		return msg.UseCPU.With("program", u.What)
	case UseDisk:
		return msg.UseDisk.With("program", u.What)
	case UseNetwork:
		return msg.UseNetwork.With()
	case UseInput:
		return msg.UseInput.With()
	case UseSession:
		return msg.UseSession.With("program", u.What)
	}
	return msg.UseUnknown.With("signal", u.What)
}

// MainUse returns the most telling of some uses.
func MainUse(uses []Use) Use {
	return slices.MinFunc(uses, func(a, b Use) int { return slices.Index(useKinds, a.Kind) - slices.Index(useKinds, b.Kind) })
}

// Report is what the guard knows of a rented machine. It has lengths of time, because the two sides' clocks may differ.
type Report struct {
	// Uses are what keeps the machine on. There are none if nothing and nobody is using it.
	Uses []Use `json:"uses"`
	// Idle is the time since the last work or input.
	Idle event.Seconds `json:"idle_seconds"`
	// StopsIn is when the guard will stop the machine if it is idle from now on. It is nil if the guard will not.
	StopsIn *event.Seconds `json:"stops_in_seconds,omitempty"`
	// Unguarded is set if the machine should have a guard, and none runs.
	Unguarded bool `json:"unguarded,omitempty"`
}

// InUse reports whether stopping the machine would cut something or someone off.
func (r Report) InUse() bool { return len(r.Uses) > 0 }

// StopsAt returns StopsIn by the caller's clock, or zero.
func (r Report) StopsAt(now time.Time) time.Time {
	if r.StopsIn == nil {
		return time.Time{}
	}
	return now.Add(r.StopsIn.Duration())
}

// Message says what keeps the machine on, and until when.
func (r Report) Message(instance, run string, now time.Time) *msg.Message {
	until := r.StopsAt(now).Local()
	switch {
	case r.Unguarded:
		return msg.GuardGone.With("instance", instance, "run", run)
	case r.InUse() && r.StopsIn != nil:
		return msg.InUseUntil.With("instance", instance, "use", MainUse(r.Uses).Message(), "until", until)
	case r.InUse():
		return msg.InUse.With("instance", instance, "use", MainUse(r.Uses).Message())
	case r.StopsIn != nil:
		return msg.IdleUntil.With("instance", instance, "duration", r.Idle.Duration(), "until", until)
	}
	return msg.KeptIdle.With("instance", instance, "duration", r.Idle.Duration(), "run", run)
}
