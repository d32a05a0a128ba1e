package app

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/engine/sweep"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// Wait returns the exit status of a run or a sweep once it has ended. It only reads.
// It fails if the run cannot come to an end until somebody resumes it.
func (s *Service) Wait(ctx context.Context, ref string) (int, error) {
	found, trial, err := sweep.Find(s.env.Ledger, ref)
	if err != nil {
		return 0, err
	}
	check := func() (*model.Outcome, time.Duration, error) { return s.checkSweep(ctx, found, trial) }
	if found == nil {
		run, err := s.env.Ledger.Find(ref)
		if err != nil {
			return 0, err
		}
		check = func() (*model.Outcome, time.Duration, error) { return s.checkRun(ctx, run.ID) }
	}
	for {
		outcome, pause, err := check()
		if outcome != nil {
			if outcome.Reason != nil {
				s.say(outcome.Reason)
			}
			return outcome.Status, nil
		} else if err == nil {
			err = clock.Sleep(ctx, pause)
		}
		if err != nil {
			return 0, err
		}
	}
}

// How often a wait reads the ledger, and how often it asks a machine that it has no connection to.
const whileDriven, whileUndriven = time.Second / 4, 15 * time.Second

func (s *Service) checkRun(ctx context.Context, id string) (_ *model.Outcome, pause time.Duration, err error) {
	// Following the log keeps one connection to the machine, which costs no request to the market.
	if err := pool.Logs(ctx, s.Showing(func(event.Event) {}).env, id, true); err != nil {
		return nil, 0, err
	}
	run, err := s.env.Ledger.Find(id)
	if err != nil || run.Outcome != nil {
		return outcomeOf(run), 0, err
	}
	switch seen := pool.Refresh(ctx, s.env, run); {
	case seen.Outcome != nil, seen.Driven:
		return seen.Outcome, whileDriven, nil
	case jobIsOver(seen.State):
		return new(attempt.OutcomeOf(seen.Attempt().Result)), 0, nil
	case seen.Stale != nil:
		return nil, 0, msg.NotFresh.With("run", run.Name, "detail", seen.Stale)
	}
	return nil, whileUndriven, s.checkWillBeDriven(run.Name)
}

// jobIsOver reports whether a run's job has ended, and will not be started again.
func jobIsOver(run *model.State) bool {
	return run.At(model.Ended) && !run.Attempt().Result.GoesOn() && !run.Attempt().Moved()
}

func outcomeOf(run *model.State) *model.Outcome {
	if run == nil {
		return nil
	}
	return run.Outcome
}

// checkSweep is for one of its trials, unless that is nil.
func (s *Service) checkSweep(ctx context.Context, known *model.Sweep, trial *model.State) (_ *model.Outcome, pause time.Duration, err error) {
	driven, book := s.refreshSweep(ctx, known), s.env.Ledger
	found, err := book.Sweeps().Find(known.ID)
	if err != nil {
		return nil, 0, err
	}
	outcome := found.Outcome
	if trial != nil {
		if trial, err = book.Find(trial.ID); err != nil {
			return nil, 0, err
		}
		outcome = cmp.Or(trial.Outcome, outcome)
	}
	if outcome != nil || driven {
		return outcome, whileDriven, nil
	}
	holders, err := book.Sweeps().Runs(found.ID)
	if err != nil || slices.ContainsFunc(holders, func(holder model.State) bool { return holder.At(model.Running) || holder.Pool.Committed() }) {
		return nil, whileUndriven, err
	}
	return nil, 0, msg.WaitsForResume.With("run", found.Name)
}

func (s *Service) checkWillBeDriven(run string) error {
	if ledger.DaemonRuns(s.env.Ledger.Home()) {
		return nil
	}
	return msg.WaitsForResume.With("run", run)
}
