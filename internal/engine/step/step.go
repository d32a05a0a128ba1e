// Package step has what the steps of the life cycle share: the ways in which one can end, and the two ways to listen to an agent.
package step

import (
	"errors"
	"io/fs"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Detach ends this process's part in a run that stays open.
type Detach struct{ Status int }

func (Detach) Error() string { return "left the run open" }

// MachineOff is a machine that the market shows as off. Instance is zero if the market no longer lists it.
type MachineOff struct{ Instance provider.Claim }

func (MachineOff) Error() string { return "the machine is off" }

// MachineSilent is a machine that bills without a sign of life.
type MachineSilent struct {
	Reason *msg.Message
	// Offline is set if the market, too, has lost sight of it. PastLimit is set if it is given up because the user's limit has passed.
	Offline, PastLimit bool
}

func (s MachineSilent) Error() string { return s.Reason.Error() }

// ErrCaughtUp ends a step that only reads, where one that drives the run would wait or act.
var ErrCaughtUp = errors.New("nothing new")

// Detaches reports whether an error is a [Detach].
func Detaches(err error) bool {
	_, ok := errors.AsType[Detach](err)
	return ok
}

// MachineGone reports whether an error is a [MachineOff] or a [MachineSilent].
func MachineGone(err error) bool {
	_, off := errors.AsType[MachineOff](err)
	_, silent := errors.AsType[MachineSilent](err)
	return off || silent
}

// Permanent reports whether trying again would fail the same way. A broken connection is not permanent.
func Permanent(err error) bool {
	_, onMachine := errors.AsType[*agent.CallError](err)
	_, onThisDisk := errors.AsType[*fs.PathError](err)
	_, explained := errors.AsType[*msg.Message](err)
	return onMachine || onThisDisk || explained || MachineGone(err) || Detaches(err) || errors.Is(err, ErrCaughtUp)
}
