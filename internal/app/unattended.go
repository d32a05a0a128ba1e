package app

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model"
)

// UnattendedRun is an open run that no process drives.
type UnattendedRun struct {
	ID, Name      string
	StopRequested bool
	// Kept is set if its machine was left on for its owner. Such a run needs no driver.
	Kept bool
	// AbandonedSince is set for a hunt that its user may have forgotten, to when it last had a driver.
	// Nothing of such a run can be billing, and to resume it may rent a machine.
	AbandonedSince time.Time
}

// OpenRuns returns the ids of the runs that are not closed.
func (s *Service) OpenRuns() ([]string, error) { return s.env.Ledger.OpenIDs() }

// Unattended returns a run, or nil if it is closed, a process drives it, or it is for the cards of another host.
func (s *Service) Unattended(id string) (*UnattendedRun, error) {
	lock, err := s.env.Ledger.Files().TryLock(id)
	if lock == nil {
		return nil, err
	}
	defer lock.Close()
	run, err := s.env.Ledger.Find(id)
	if err != nil || !run.Closed.IsZero() || s.env.Ledger.IsOtherHost(run.Pool.TiedTo()) {
		return nil, err
	}
	return &UnattendedRun{ID: run.ID, Name: run.Name, StopRequested: run.StopRequested, Kept: isKept(run), AbandonedSince: s.abandonedSince(run)}, nil
}

// NeedsDriver reports whether a run has steps left that only a process on this computer can take. If in doubt, it has.
func (s *Service) NeedsDriver(id string) bool {
	run, err := s.env.Ledger.Find(id)
	return err != nil || run.Closed.IsZero() && !isKept(run)
}

// Refresh asks the market and the machine about an unattended run, and records the answer. It is best effort.
func (s *Service) Refresh(ctx context.Context, id string) {
	ctx, cancel := engine.UntilCommand(ctx, s.env.Commands)
	defer cancel()
	if run, err := s.env.Ledger.Find(id); err == nil {
		pool.Refresh(ctx, s.env, run)
	}
}

func isKept(run *model.State) bool {
	return run.Live() != nil && run.Live().State.Kept() && !run.StopRequested
}
