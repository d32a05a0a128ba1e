package app

import (
	"context"
	"os"

	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Complete fills in what the job's named machine remembers and the configured defaults, checks the job,
// and resolves what depends on this process: relative paths and variables that are passed by name.
func (a *App) Complete(draft *job.Draft) (job.Job, error) {
	completed, err := a.complete(draft)
	if err == nil && completed.Sweep.HasParams() {
		err = msg.ParamsNeedSweep.With()
	}
	return completed, err
}

func (a *App) complete(draft *job.Draft) (job.Job, error) {
	cfg, err := a.Config()
	if err != nil {
		return job.Job{}, err
	}
	cwd, err := os.Getwd()
	if err != nil {
		return job.Job{}, err
	}
	if name := machineOf(draft, cfg); name != "" {
		if cfg, err = a.recallMachine(draft, name, cwd); err != nil {
			return job.Job{}, err
		}
	}
	if err := draft.Apply(cfg.Defaults(), cfg.Path); err != nil {
		return job.Job{}, err
	}
	if _, err := account.Choose(cfg, a.options.Drivers, draft.On); err != nil && draft.Machine == "" {
		return job.Job{}, err
	}
	err = draft.Settle(cwd, os.LookupEnv)
	draft.Visible = lab.Usual(a.options.Getenv).UsersOwn(draft.Visible)
	return draft.Job, err
}

// SubmitRequest asks for a new run.
type SubmitRequest struct {
	Job job.Job
	// Config is the file with its accounts. It is empty for the one in force.
	Config string
}

// Submit sees a new run through, and returns its exit status. A named machine that is off is started first.
// An error means that the run never began; later trouble is in the events and the status.
func (s *Service) Submit(ctx context.Context, request SubmitRequest) (int, error) {
	env, stop := s.withHeartbeat(ctx)
	defer stop()
	status, err := pool.StartWith(ctx, env, request.Job.Clone(), request.Config)
	if !msg.MachineIsOff.Is(err) {
		return status, err
	}
	env.Show(event.Event{Time: s.Now(), Body: &event.Notice{Message: msg.StartingMachine.With("name", request.Job.Machine)}})
	if status, err := s.Up(ctx, UpRequest{Name: request.Job.Machine, Draft: job.NewDraft()}); status != 0 || err != nil {
		return status, err
	}
	return pool.StartWith(ctx, env, request.Job, request.Config)
}

// DryRun runs preflight, polls once, and shows what would be taken.
func (s *Service) DryRun(ctx context.Context, j job.Job) (int, error) {
	return pool.DryRun(ctx, s.env, j)
}

// Check runs preflight alone.
func (s *Service) Check(ctx context.Context, j job.Job) error { return pool.Check(ctx, s.env, j) }
