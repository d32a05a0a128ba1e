package app

import (
	"context"

	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/engine/sweep"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Extend raises the limits of a run, a named machine or a sweep, within the monthly limit. It says what they now are.
func (s *Service) Extend(ctx context.Context, ref string, extension job.Extension) (*msg.Message, error) {
	if extension == (job.Extension{}) {
		return nil, msg.FlagNeeds.With("flag", "snipe extend", "need", "--time / --budget")
	}
	env := s.Showing(func(e event.Event) {
		if _, repeatsAnswer := e.Body.(*event.Notice); !repeatsAnswer {
			s.env.Show(e)
		}
	}).env
	switch found, _, err := sweep.Find(env.Ledger, ref); {
	case err != nil:
		return nil, err
	case found != nil:
		s.refreshSweep(ctx, found)
		return sweep.Extend(ctx, env, found, extension)
	}
	run, err := env.Ledger.Find(ref)
	if err != nil {
		return nil, err
	}
	// The machine may have stopped itself meanwhile.
	if err := pool.CheckExtension(s.refresh(ctx, run).State, extension); err != nil {
		return nil, err
	}
	return pool.Extend(ctx, env, run.ID, extension)
}
