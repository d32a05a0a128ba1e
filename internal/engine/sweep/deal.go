package sweep

import (
	"cmp"
	"slices"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/inputs"
)

// load is a machine, as far as dealing is concerned.
type load struct {
	// slots is how many trials it runs at once, and has how many wait in its backlog.
	slots, running, has int
	// queued is set while it waits for its cards.
	queued bool
}

// quotas deals that many trials out, each to the machine that will begin it soonest if all take equally long.
// A tie leaves a trial where it is.
func quotas(machines []load, trials int) []int {
	dealt := make([]int, len(machines))
	rounds := func(i int) int {
		m := machines[i]
		ahead := min(m.running, m.slots) + dealt[i]
		if m.queued {
			ahead = max(ahead, dealt[i]+m.slots)
		}
		return ahead / m.slots
	}
	moves := func(i int) int { return min(max(dealt[i]+1-machines[i].has, 0), 1) }
	for range trials * min(len(machines), 1) {
		best := 0
		for i := range machines {
			if cmp.Or(rounds(i)-rounds(best), moves(i)-moves(best)) < 0 {
				best = i
			}
		}
		dealt[best]++
	}
	return dealt
}

// dealing is how the trials that have not begun should lie among the machines that can be reached.
type dealing struct {
	waiting []*model.Trial
	// surplus is what each worker has beyond its quota. It is negative for one that is due more.
	surplus map[*worker]int
	// unbegun counts those trials, and running those that are under way on the same machines.
	unbegun, running int
}

// deal works out how the trials that have not begun should be spread over the machines. The caller holds the lock.
func (b *board) deal() dealing {
	d := dealing{waiting: b.waiting(), surplus: map[*worker]int{}}
	workers := slices.DeleteFunc(slices.Clone(b.workers), func(w *worker) bool { return w.post == nil || w.dismissed })
	machines := make([]load, len(workers))
	d.unbegun = len(d.waiting)
	for i, w := range workers {
		m := load{slots: w.slots(), running: len(b.on(w.holder, model.TrialRunning)), has: len(b.on(w.holder, model.TrialAssigned)), queued: w.post.Queued}
		machines[i], d.unbegun, d.running = m, d.unbegun+m.has, d.running+min(m.running, m.slots)
	}
	if b.givenUp() {
		d.unbegun = 0
	}
	for i, quota := range quotas(machines, d.unbegun) {
		d.surplus[workers[i]] = machines[i].has - quota
	}
	return d
}

// assign writes trials down as a holder's, and returns none if that fails. It needs the lock.
func (b *board) assign(holder string, trials []*model.Trial) []*model.Trial {
	changed := make([]*model.Trial, len(trials))
	for i, t := range trials {
		changed[i] = new(*t)
		changed[i].Holder, changed[i].Handout = holder, t.Handout+1
		b.move(changed[i], model.TrialAssigned)
	}
	if len(trials) == 0 {
		return nil
	}
	if err := b.env.Ledger.Sweeps().SaveTrials(b.sweep.ID, changed...); err != nil {
		b.news.checkWrite(err)
		return nil
	}
	for i, t := range trials {
		t.Holder, t.Handout, t.State = holder, changed[i].Handout, changed[i].State
	}
	b.wake()
	return trials
}

func (b *board) folders(trials []*model.Trial) (names []string) {
	for _, t := range trials {
		names = append(names, b.folder(t))
	}
	return names
}

// origin labels the checkpoints and the notes of a trial's present attempt.
func (b *board) origin(t *model.Trial) checkpoint.Origin {
	own := b.sweep.Run.Job.ForTrial(b.sweep.Ref(), t.Values, t.Folder)
	return checkpoint.Origin{Name: b.sweep.RunName(t), RunID: b.sweep.RunID(t), Attempt: t.Attempts + 1, Command: own.Fingerprint()}
}

// entries describes trials to a machine. Each goes on from its own checkpoints, and never from those of an earlier sweep of the name.
func (b *board) entries(trials []*model.Trial) (all []protocol.Trial) {
	for _, t := range trials {
		entry := protocol.Trial{Folder: b.folder(t), Origin: b.origin(t), Values: t.Values, Resume: inputs.Resume{Fresh: true, Again: t.Attempts > 0}}
		if entry.Resume.Again {
			run, err := b.env.Ledger.Find(entry.Origin.RunID)
			entry.Resume.Saved = err == nil && run.HasSaved() && attempt.NewStorage(run, b.config, nil).Portable()
		}
		all = append(all, entry)
	}
	return all
}
