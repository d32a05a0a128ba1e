package app

import (
	"cmp"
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
	if err := pool.CheckExtension(run, extension); err != nil {
		return nil, err
	}
	// The machine is told first: a request to the market may have to wait, and the limit would not.
	answer, err := pool.Extend(ctx, env, run.ID, extension)
	if msg.NotExtended.Is(err) { // the machine may have stopped itself
		err = cmp.Or(pool.CheckExtension(s.refresh(ctx, run).State, extension), err)
	}
	return answer, err
}
