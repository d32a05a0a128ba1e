package sweep

import (
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/metric"
)

// prunes reports whether early stopping ends a trial. The decision is written down, so it holds after a restart.
func (b *board) prunes(t *model.Trial) bool {
	if !b.sweep.Run.Job.Sweep.EarlyStop {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	before := *t
	t.Pruned = t.Pruned || FallsBehind(b.sweep.Trials.Goal, t, b.trials)
	if t.Pruned != before.Pruned || t.Rungs != before.Rungs {
		b.save(t)
	}
	return t.Pruned
}

// FallsBehind is asynchronous successive halving. At each rung that a trial has newly reached, it goes on only if it is in the best third
// of all that have reached that rung so far. No trial waits for another, and the first two at a rung always pass. One that has diverged never does.
// all includes the trial, whose count of rungs is moved on.
func FallsBehind(goal metric.Goal, t *model.Trial, all []*model.Trial) bool {
	if t.Summary.Diverged() != "" {
		return true
	}
	for own := t.Summary.Find(goal.Metric); own != nil && t.Rungs < len(own.Rungs); {
		rung, reached, better := t.Rungs, 0, 0
		t.Rungs++
		for _, other := range all {
			stats := other.Summary.Find(goal.Metric)
			if stats == nil || len(stats.Rungs) <= rung {
				continue
			}
			reached++
			if goal.Compare(stats.Rungs[rung], own.Rungs[rung]) < 0 && other.Summary.Diverged() == "" {
				better++
			}
		}
		if passing := (reached + metric.Reduction - 1) / metric.Reduction; reached >= metric.Reduction && better >= passing {
			return true
		}
	}
	return false
}
