package pool

import (
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// --after is waited for on the machine, so that it holds with the laptop closed.

// checkPredecessor refuses to wait for a run that has failed or is elsewhere. It replaces its name, which a later run may take, by its id.
func (p preflight) checkPredecessor() error {
	j := &p.run.Job
	if j.After == "" {
		return nil
	}
	before, err := p.env.Ledger.Find(j.After)
	switch {
	case err != nil:
		return err
	case before.Outcome != nil && before.Outcome.Succeeded() && !before.StatusUnknown():
		j.After = ""
	case before.Outcome != nil:
		return msg.PredecessorFailed.With("run", before.Name)
	case before.Job.Machine != j.Machine:
		return msg.PredecessorElsewhere.With("run", before.Name, "name", j.Machine)
	default:
		j.After = before.ID
	}
	return nil
}

// waitFor has a spec's job wait for the run's predecessor, if it has one.
func (s *session) waitFor(spec *protocol.Spec) error {
	if s.run.Job.After == "" {
		return nil
	}
	before, err := s.env.Ledger.Find(s.run.Job.After)
	if err != nil {
		return err
	}
	folder := model.TicketFolder(before.Pool.ID, max(len(before.Pool.Tickets), 1))
	if a := before.Attempt(); a != nil {
		folder = before.Folder(a)
	}
	spec.After = &protocol.Predecessor{Run: before.Name, Folder: folder}
	return nil
}
