package pool_test

import (
	"context"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/engine/sweep"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/model/params"
)

func init() { pool.Sweeps = sweeps{} }

// sweeps lets the tests in package pool, which have the simulated world, call package sweep, which imports theirs.
type sweeps struct{}

func (sweeps) Start(ctx context.Context, env *engine.Env, j job.Job, trials []params.Values) (int, error) {
	return sweep.Start(ctx, env, sweep.Request{Job: j, Trials: trials})
}

func (sweeps) Resume(ctx context.Context, env *engine.Env, s *model.Sweep, detach bool) (int, error) {
	return sweep.Resume(ctx, env, s, detach)
}

func (sweeps) Stop(ctx context.Context, env *engine.Env, s *model.Sweep, release bool) error {
	return sweep.Stop(ctx, env, s, sweep.StopRequest{Release: release})
}

func (sweeps) Fetch(ctx context.Context, env *engine.Env, s *model.Sweep) error {
	return sweep.Fetch(ctx, env, s)
}

func (sweeps) Refresh(ctx context.Context, env *engine.Env, s *model.Sweep) error {
	_, err := sweep.Refresh(ctx, env, s)
	return err
}
