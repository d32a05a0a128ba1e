package app

import (
	"cmp"
	"context"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/app/view"
	"github.com/gpu-snipe/snipe/internal/engine/sweep"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// SweepRequest asks for a sweep.
type SweepRequest = sweep.Request

// CompleteSweep is [App.Complete] for a sweep, and also makes its trials.
func (a *App) CompleteSweep(draft *job.Draft) (SweepRequest, error) {
	if err := draft.BecomeSweep(); err != nil {
		return SweepRequest{}, err
	}
	givenGPUs := draft.Given("gpus")
	if _, err := a.complete(draft); err != nil {
		return SweepRequest{}, err
	}
	if !givenGPUs && draft.GPUs.Min < draft.Sweep.TrialGPUs { // a configured default is for single runs
		draft.GPUs = job.Range{Min: draft.Sweep.TrialGPUs, Max: draft.Sweep.TrialGPUs}
	}
	trials, err := draft.SettleSweep()
	return SweepRequest{Job: draft.Job, Trials: trials}, err
}

// Sweep sees a sweep through, and returns its exit status. An error means that it never began.
func (s *Service) Sweep(ctx context.Context, request SweepRequest) (int, error) {
	env, stop := s.withHeartbeat(ctx)
	defer stop()
	return sweep.Start(ctx, env, request)
}

// DryRunSweep runs preflight, polls once, and shows what the first machine would be.
func (s *Service) DryRunSweep(ctx context.Context, request SweepRequest) error {
	return sweep.DryRun(ctx, s.env, request)
}

// findSweep returns the sweep of that id or name, or the latest, as fresh as it can be had.
func (s *Service) findSweep(ctx context.Context, ref string) (*model.Sweep, error) {
	found, err := s.env.Ledger.Sweeps().Find(ref)
	if found != nil {
		s.refreshSweep(ctx, found)
		return found, nil
	}
	names, namesErr := s.env.Ledger.Sweeps().Names()
	if err = cmp.Or(err, namesErr); err != nil {
		return nil, err
	} else if len(names) == 0 {
		return nil, msg.NoSweeps.With()
	}
	return nil, msg.UnknownSweep.With("name", ref, "names", msg.Few(names))
}

func (s *Service) refreshSweep(ctx context.Context, known *model.Sweep) (driven bool) {
	driven, err := sweep.Refresh(ctx, s.env, known)
	if err != nil {
		s.say(msg.NotFresh.With("run", known.Name, "detail", err))
	}
	return driven
}

// Results returns a sweep's trials, the best first. metricName replaces the sweep's own metric, unless it is empty.
func (s *Service) Results(ctx context.Context, ref, metricName string) (view.Results, error) {
	found, err := s.findSweep(ctx, ref)
	if err != nil {
		return view.Results{}, err
	}
	return s.Records().resultsOf(found, metricName)
}

// sweepStandings says, for each sweep that those runs serve, where it stands. It asks the machines of those that nobody drives.
func (s *Service) sweepStandings(ctx context.Context, runs []model.State) map[string]*SweepStatus {
	standings := map[string]*SweepStatus{}
	for _, run := range runs {
		id := run.Job.InSweep.ID
		if id == "" || standings[id] != nil {
			continue
		}
		found, _ := s.env.Ledger.Sweeps().Find(id) // without it, its runs are shown as any others
		if found == nil {
			continue
		}
		driven := s.refreshSweep(ctx, found)
		trials, _ := s.env.Ledger.Sweeps().Trials(id)
		standings[id] = &SweepStatus{ID: id, Tally: found.Count(trials), Costs: sweep.Costs(s.env.Ledger, found, s.Now())}
		standings[id].awaitsUser = !driven && found.Outcome == nil && standings[id].Left > 0
	}
	return standings
}

// SweepStatus is where the sweep of a run stands.
type SweepStatus struct {
	ID string `json:"id"`
	event.Tally
	Costs []bidding.Money `json:"costs,omitempty"`

	awaitsUser bool
}

// Note describes where the sweep stands.
func (s *SweepStatus) Note() *msg.Message {
	template := msg.SweepStatus
	if s.awaitsUser {
		template = msg.SweepUnattended
	}
	return template.With("name", s.Sweep, "counts", s.Counts(), "cost", cmp.Or(event.Sum(s.Costs), "-"))
}
