package app

import (
	"context"

	"github.com/gpu-snipe/snipe/internal/engine/sweep"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/model/params"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Work is a job that is ready to be started, as a run or as a sweep.
type Work struct {
	Job job.Job
	// Trials are set for a sweep.
	Trials []params.Values
	// Config is the file with its accounts. It is empty for the one in force.
	Config string
}

// Start is [Service.Submit] or [Service.Sweep].
func (s *Service) Start(ctx context.Context, work Work) (int, error) {
	if len(work.Trials) > 0 {
		return s.under(work.Config).Sweep(ctx, SweepRequest{Job: work.Job, Trials: work.Trials})
	}
	return s.Submit(ctx, SubmitRequest{Job: work.Job, Config: work.Config})
}

// Survey is [Service.DryRun] or [Service.DryRunSweep].
func (s *Service) Survey(ctx context.Context, work Work) error {
	if len(work.Trials) > 0 {
		return s.under(work.Config).DryRunSweep(ctx, SweepRequest{Job: work.Job, Trials: work.Trials})
	}
	_, err := s.under(work.Config).DryRun(ctx, work.Job)
	return err
}

// Again returns the work of a run or a sweep that has ended without success. It goes on from the last checkpoint, or with the trials that are left.
func (s *Service) Again(ctx context.Context, ref string) (Work, error) {
	switch found, _, err := sweep.Find(s.env.Ledger, ref); {
	case err != nil:
		return Work{}, err
	case found != nil:
		s.refreshSweep(ctx, found)
		if found, err = s.env.Ledger.Sweeps().Find(found.ID); err != nil {
			return Work{}, err
		}
		request, err := sweep.Again(s.env, found)
		return Work{request.Job, request.Trials, found.Pool.Config}, err
	}
	run, err := s.env.Ledger.Find(ref)
	if err != nil {
		return Work{}, err
	}
	switch run, err = s.concluded(ctx, run); {
	case err != nil:
		return Work{}, err
	case run.Outcome == nil:
		return Work{}, msg.StillUnderWay.With("run", run.Name)
	case !run.MayBeRetried():
		return Work{}, msg.NothingToRetry.With("run", run.Name)
	}
	again, err := run.Job.Again(run.Name, s.env.Ledger.Files().PrivateForRetry(run.ID, s.Now()))
	switch {
	case again.Name != "" && run.LastWorked() != nil: // a run of the same name carries on from its checkpoints by itself
		again.Fresh, again.From = false, ""
	case again.Checkpoint != "" && run.HasSaved():
		again.Fresh, again.From = false, run.ID
	}
	return Work{Job: again, Config: run.Pool.Config}, err
}

// concluded returns a run as it stands. If its job has failed for good, that is after its results have been collected.
func (s *Service) concluded(ctx context.Context, run *model.State) (_ *model.State, err error) {
	seen := s.refresh(ctx, run)
	if seen.Outcome != nil || !jobIsOver(seen.State) || seen.Attempt().Result.ExitCode == 0 {
		return seen.State, nil
	}
	if seen.Driven {
		_, err = s.Wait(ctx, run.ID)
	} else {
		_, err = s.Showing(NoticesTo(s.say)).Resume(ctx, ResumeRequest{Run: run.ID})
	}
	if err != nil {
		return nil, err
	}
	return s.env.Ledger.Find(run.ID)
}
