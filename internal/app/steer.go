package app

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/engine/sweep"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// ResumeRequest asks for an open run to be taken up where it stands.
type ResumeRequest struct {
	Run string
	// Detach returns once the job has started.
	Detach bool
	// Again runs the job again after a power-off has ended the run.
	Again bool
}

// Resume drives a run, and returns its exit status.
func (s *Service) Resume(ctx context.Context, request ResumeRequest) (int, error) {
	env, stop := s.withHeartbeat(ctx)
	defer stop()
	switch found, _, err := sweep.Find(s.env.Ledger, request.Run); {
	case err != nil:
		return 0, err
	case found != nil:
		return sweep.Resume(ctx, env, found, request.Detach)
	}
	if request.Again {
		if err := pool.Reopen(ctx, s.env, request.Run); err != nil {
			return 0, err
		}
	}
	defer s.hosts.follow(ctx) // resuming a run of `snipe up` may change where its machine is
	return pool.Resume(ctx, env, request.Run, request.Detach)
}

// StopRequest asks for a run to be ended.
type StopRequest struct {
	Run string
	// Release also deletes the instances that the run made.
	Release bool
	// Force allows the loss of results that were never fetched.
	Force bool
}

// Stop ends a run and its bill, and returns once that is done.
func (s *Service) Stop(ctx context.Context, request StopRequest) error {
	switch found, trial, err := sweep.Find(s.env.Ledger, request.Run); {
	case err != nil:
		return err
	case trial != nil:
		s.refreshSweep(ctx, found)
		return sweep.StopTrial(ctx, s.env, found, trial)
	case found != nil:
		return sweep.Stop(ctx, s.env, found, sweep.StopRequest{Release: request.Release, Force: request.Force})
	}
	run, err := s.env.Ledger.Find(request.Run)
	if err != nil {
		return err
	}
	if request.Force {
		if err := s.env.Ledger.StopFlags().AllowErasing(run.ID); err != nil {
			return err
		}
	}
	onlyRelease := request.Release && !run.Closed.IsZero()
	if !onlyRelease {
		if err := pool.Stop(ctx, s.env, run.ID); err != nil {
			return err
		}
	}
	if !request.Release {
		return nil
	}
	if err := s.env.Ledger.Provisional(); err != nil { // do not delete unless the ledger can record it
		return err
	}
	return pool.Release(ctx, s.env, run.ID, request.Force)
}

// RequestStop has an open run ended by whoever drives it, or takes it up next. It returns at once.
func (s *Service) RequestStop(ref string) (RunRecord, error) {
	run, err := s.env.Ledger.Find(ref)
	if err != nil {
		return RunRecord{}, err
	}
	if !run.Closed.IsZero() {
		return RunRecord{}, msg.RunIsOver.With("run", run.Name)
	}
	defer s.stopRequested()
	run.StopRequested = true
	return s.Records().recordOf(run), s.env.Ledger.StopFlags().RequestStop(run.ID)
}

// FetchRequest asks for results that nobody collected.
type FetchRequest struct {
	Run string
	// Path is relative to the job's folder. It is empty for the run's output, or else its checkpoint.
	Path string
	// To is an absolute folder on this computer. It is empty for where the run would have put them.
	To string
}

// Fetch brings results home, and returns the exit status. It may start a stopped instance, and stops it again.
func (s *Service) Fetch(ctx context.Context, request FetchRequest) (int, error) {
	switch found, trial, err := sweep.Find(s.env.Ledger, request.Run); {
	case err != nil:
		return 0, err
	case found != nil && trial == nil && request.Path+request.To != "":
		return 0, msg.FetchOneTrial.With("name", found.Name)
	case found != nil && trial == nil:
		return 0, sweep.Fetch(ctx, s.env, found)
	case found != nil && trial.Closed.IsZero(): // only the sweep can tell how it stands
		if err := sweep.Fetch(ctx, s.env, found); err != nil {
			return 0, err
		}
		if request.Path+request.To == "" && trial.Job.Output != "" {
			return 0, nil
		}
	}
	return pool.Fetch(ctx, s.env, pool.FetchRequest{Run: request.Run, Path: request.Path, To: request.To})
}

// StopAll ends every open run and sweep, side by side. One that fails does not keep the others on.
func (s *Service) StopAll(ctx context.Context, request StopRequest) error {
	open, err := s.env.Ledger.Recent(0)
	if err != nil {
		return err
	}
	refs := map[string]bool{}
	for _, run := range open {
		refs[cmp.Or(run.Job.InSweep.ID, run.ID)] = true
	}
	if len(refs) == 0 {
		s.say(msg.NothingIsOpen.With())
	}
	ctx, cancel := engine.UntilCommand(ctx, s.env.Commands)
	defer cancel()
	var stops sync.WaitGroup
	var failed atomic.Int32
	for ref := range refs {
		stops.Go(func() {
			if err := s.SteeredBy(nil).Stop(ctx, StopRequest{Run: ref, Release: request.Release, Force: request.Force}); err != nil {
				failed.Add(1)
				s.say(msg.From(err))
			}
		})
	}
	if stops.Wait(); failed.Load() > 0 {
		return msg.NotAllStopped.With("count", failed.Load())
	}
	return nil
}
