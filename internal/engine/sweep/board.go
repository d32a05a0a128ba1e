package sweep

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// board has a sweep's trials, in the process that holds the sweep's lock. It is safe for concurrent use.
type board struct {
	env    *engine.Env
	config *config.Config
	sweep  *model.Sweep
	news   *news

	// mu guards what follows, the trials' fields, and those of the workers.
	mu      sync.Mutex
	trials  []*model.Trial
	workers []*worker
	// changed is closed, and replaced, at each change.
	changed chan struct{}
	// failures counts the trials that have failed in this process, and proven is set once any has ever finished.
	failures int
	proven   bool
	// quickestStart is the least time from a rental's order to its first trials, and longestTrial the most that one has taken to succeed.
	// Both are zero until this process has seen one.
	quickestStart, longestTrial time.Duration
}

func openBoard(env *engine.Env, sweep *model.Sweep) (*board, error) {
	cfg, err := env.Config(sweep.Pool.Config)
	if err != nil {
		return nil, err
	}
	b := &board{env: env, config: cfg, sweep: sweep, changed: make(chan struct{})}
	if b.trials, err = env.Ledger.Sweeps().Trials(sweep.ID); err != nil {
		return nil, err
	}
	if sweep.Run.Job.Private, err = env.Ledger.Files().LoadPrivate(sweep.ID); err != nil {
		return nil, err
	}
	b.proven = slices.ContainsFunc(b.trials, func(t *model.Trial) bool { return t.State.Finished() })
	b.news = openNews(b)
	return b, nil
}

func (b *board) close() { b.news.close() }

// change calls do with the lock, and wakes whoever watches the board.
func (b *board) change(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
	b.wake()
}

// wake wakes whoever waits for a change. The caller holds the lock.
func (b *board) wake() {
	close(b.changed)
	b.changed = make(chan struct{})
}

// nextChange returns a channel that is closed at the next change.
func (b *board) nextChange() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.changed
}

// move changes a trial's state, and reports a move that the table forbids as a bug. The caller holds the lock.
func (b *board) move(t *model.Trial, next model.TrialState) {
	if err := t.MoveTo(next); err != nil {
		b.news.warn(msg.ForbiddenMove.With("detail", err))
	}
}

// save writes trials to the ledger. A failure does not stop the sweep, because their states can be read from the machine again.
// The caller holds the lock.
func (b *board) save(trials ...*model.Trial) {
	if len(trials) > 0 {
		b.news.checkWrite(b.env.Ledger.Sweeps().SaveTrials(b.sweep.ID, trials...))
	}
}

// read returns a copy of a trial.
func (b *board) read(t *model.Trial) model.Trial {
	b.mu.Lock()
	defer b.mu.Unlock()
	return *t
}

// on returns a holder's trials that are in one of those states. It needs the lock.
func (b *board) on(holder string, states ...model.TrialState) (found []*model.Trial) {
	for _, t := range b.trials {
		if t.Holder == holder && slices.Contains(states, t.State) {
			found = append(found, t)
		}
	}
	return found
}

// find is [board.on] for a caller without the lock.
func (b *board) find(holder string, states ...model.TrialState) []*model.Trial {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.on(holder, states...)
}

// unsettled are the states of a trial that is still with a machine.
var unsettled = []model.TrialState{model.TrialAssigned, model.TrialRunning, model.TrialEnded}

// givenUp reports whether the first trials have all failed. One that is still running may yet prove the job sound. It needs the lock.
func (b *board) givenUp() bool { return !b.proven && b.failures >= protocol.FailuresToGiveUp }

// waiting returns the trials that need a machine, those that have failed before last. It needs the lock.
func (b *board) waiting() []*model.Trial {
	var untried, failed []*model.Trial
	for _, t := range b.trials {
		switch {
		case t.State != model.TrialWaiting || t.Dropped || b.givenUp():
		case t.ExitCode == nil:
			untried = append(untried, t)
		default:
			failed = append(failed, t)
		}
	}
	return append(untried, failed...)
}

func (b *board) folder(t *model.Trial) string { return model.TrialFolder(b.sweep.RunID(t), t.Handout) }

// takeReceipt records which of a holder's trials have begun, and which never will.
func (b *board) takeReceipt(holder string, receipt protocol.Receipt) {
	if len(receipt.Taken)+len(receipt.Withdrawn) == 0 {
		return
	}
	b.change(func() {
		assigned := map[string]*model.Trial{}
		for _, t := range b.on(holder, model.TrialAssigned) {
			assigned[b.folder(t)] = t
		}
		var moved []*model.Trial
		for next, folders := range map[model.TrialState][]string{model.TrialRunning: receipt.Taken, model.TrialWaiting: receipt.Withdrawn} {
			for _, folder := range folders {
				if t := assigned[folder]; t != nil && t.State == model.TrialAssigned {
					b.move(t, next)
					moved = append(moved, t)
				}
			}
		}
		b.save(moved...)
	})
}

// markBegun is for a trial that a machine is known to have taken.
func (b *board) markBegun(t *model.Trial) {
	b.change(func() {
		if t.State == model.TrialAssigned {
			b.move(t, model.TrialRunning)
			b.save(t)
		}
	})
}

// holders returns the runs that hold the sweep's machines, or have.
func (b *board) holders() ([]model.State, error) { return holdersOf(b.env.Ledger, b.sweep) }

func holdersOf(book *ledger.Ledger, sweep *model.Sweep) ([]model.State, error) {
	runs, err := book.Sweeps().Runs(sweep.ID)
	return slices.DeleteFunc(runs, func(run model.State) bool { return run.Job.Trials == nil }), err
}

// atWork reports whether a holder has steps left. One whose machine was left on for its owner has none.
func atWork(holder model.State) bool {
	return holder.Closed.IsZero() && (holder.Live() == nil || holder.Live().State != model.Idle)
}

// conclude ends the sweep, and deletes its secrets from this computer.
func (b *board) conclude(outcome model.Outcome) {
	if now, err := reload(b.env, b.sweep); err == nil && now != nil { // another process may have raised it
		b.sweep.Run.Job.Budget = now.Run.Job.Budget
	}
	b.sweep.Outcome = &outcome
	b.news.checkWrite(cmp.Or(b.env.Ledger.Sweeps().Save(b.sweep), b.env.Ledger.Files().RetirePrivate(b.sweep.ID, !outcome.Succeeded(), b.env.Now())))
}
