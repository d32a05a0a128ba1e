package app

import (
	"context"

	"github.com/gpu-snipe/snipe/internal/engine/pool"
)

// Machine is one that snipe holds or has left. Its JSON is that of `snipe machines --json`.
type Machine = pool.Held

// MachineOn is the state of one that a run keeps on.
const MachineOn = pool.HeldOn

// Machines lists the named machines, and then the others that a run holds or that snipe has made.
func (s *Service) Machines(ctx context.Context) ([]Machine, error) {
	return pool.Inventory(ctx, s.Showing(NoticesTo(s.say)).env, s.say)
}

// Clutter is a stopped machine or an old job folder. Its JSON is that of `snipe clean --json`.
type Clutter = pool.Clutter

// Clutter lists what runs have left behind, and deletes nothing.
func (s *Service) Clutter(ctx context.Context) ([]Clutter, error) {
	return pool.FindClutter(ctx, s.Showing(NoticesTo(s.say)).env, s.say)
}
