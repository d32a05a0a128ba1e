package journal

import (
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// A move that a state table forbids is a bug in snipe. The record keeps its state, and [Journal.Fault] makes the
// run fail at the end of the step, which stops whatever bills. These methods save nothing: the next event does.

// MoveLease changes the live lease's state.
func (j *Journal) MoveLease(next model.LeaseState) {
	j.check(j.run.MoveLease(j.run.Pool.Lease(), next))
}

// MoveAttempt changes the latest attempt's state.
func (j *Journal) MoveAttempt(next model.AttemptState) { j.check(j.run.Attempt().MoveTo(next)) }

// MovePool changes the pool's state.
func (j *Journal) MovePool(next model.PoolState) { j.check(j.run.Pool.MoveTo(next)) }

// Conclude gives the run its outcome, after which its pool gets no further machine.
func (j *Journal) Conclude(outcome model.Outcome) {
	j.run.Outcome = &outcome
	j.MovePool(model.PoolDraining)
}

func (j *Journal) check(err error) {
	if err != nil && j.fault == nil {
		j.fault = msg.ForbiddenMove.With("detail", err)
	}
}

// Fault returns the first forbidden move since the last call, or nil.
func (j *Journal) Fault() error {
	fault := j.fault
	j.fault = nil
	return fault
}
