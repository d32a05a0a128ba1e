package sweep

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/journal"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/inputs"
	"github.com/gpu-snipe/snipe/internal/model/metric"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// record is a trial's run, opened for its present handout. Its lease is a guest's: the holder has the machine and the bill.
type record struct {
	*model.State
	board *board
	trial *model.Trial
	post  pool.Post
	log   *journal.Journal
	work  *attempt.Work
}

func (b *board) openRecord(t *model.Trial, post pool.Post) (*record, error) {
	trial := b.read(t)
	run, err := b.env.Ledger.Find(b.sweep.RunID(t))
	if msg.UnknownRun.Is(err) {
		run, err = b.newRun(t), nil
	}
	if err != nil {
		return nil, err
	}
	r := &record{State: run, board: b, trial: t, post: post, log: journal.New(run, b.env.Ledger, b.env.Now, b.news.fromTrial)}
	r.work = attempt.NewWork(attempt.NewStorage(run, b.config, b.env.OpenStore), r.log, b.env.Ledger, nil)
	r.log.Record()
	r.log.TellTo(b.news.chat)
	if l := run.Pool.Lease(); l == nil || l.Number != trial.Handout {
		r.begin(trial)
	}
	return r, nil
}

func (b *board) newRun(t *model.Trial) *model.State {
	id := b.sweep.RunID(t)
	return &model.State{
		Run:  model.Run{ID: id, Name: b.sweep.RunName(t), Created: b.env.Now(), Resume: inputs.Resume{Fresh: true}},
		Pool: model.Pool{ID: id, State: model.PoolOpen},
	}
}

// begin gives the run an attempt on the post.
func (r *record) begin(trial model.Trial) {
	sweep, held := r.board.sweep, r.post.Lease
	r.log.CheckWrite(r.board.env.Ledger.Files().MakeFolder(r.ID))
	r.Job = sweep.Run.Job.ForTrial(sweep.Ref(), trial.Values, trial.Folder)
	r.Pool.Config, r.Pool.Markets, r.Pool.SharedAccounts = sweep.Pool.Config, sweep.Pool.Markets, sweep.Pool.SharedAccounts
	if r.Live() != nil { // an earlier process did not record the end of the last lease
		r.log.MoveLease(model.Closed)
		r.log.Commit()
	}
	if r.Pool.State != model.PoolOpen {
		r.log.MovePool(model.PoolOpen)
	}
	r.Outcome, r.Closed, r.Collected = nil, time.Time{}, nil
	a := r.Assign(&model.Lease{
		Number: trial.Handout, State: model.Ready, Account: held.Account, Ticket: held.Ticket, Ownership: model.Guest, Began: r.log.Now(), SSH: held.SSH,
		Rental: model.Rental{
			Instance: held.Instance, Host: held.Host, Region: held.Region, GPU: held.GPU, GPUs: sweep.Trials.GPUs, Price: held.Price, MinBid: held.MinBid,
		},
	})
	a.Number, a.State, a.Go, a.Dir, a.StoreOutlives = trial.Attempts+1, model.Running, true, protocol.TrialDir(r.post.Dir, r.ID), r.post.StoreOutlives
	r.log.Commit()
	r.board.news.trialBegan(trial, held.Instance)
}

func (r *record) release() { r.work.Store.Close() }

// ended reports whether nothing more is to be read of the attempt.
func (r *record) ended() bool { return r.Attempt().State != model.Running }

func (r *record) openFeed() *attempt.Feed {
	return r.work.OpenFeed(r.Attempt(), func(e event.Event) {
		if saved, ok := e.Body.(*event.Checkpoint); ok && !saved.Repeat {
			r.board.change(func() { r.board.noteProgress(r.post.Holder) })
		}
	})
}

// noteMetrics puts what the job has reported on the board.
func (r *record) noteMetrics() {
	summary := summaryOf(r.board.env.Ledger, r.State, r.board.sweep.Trials.Goal)
	r.board.mu.Lock()
	defer r.board.mu.Unlock()
	r.trial.Summary = summary
}

// summaryOf leaves out what would only make a sweep of thousands slow to read.
func summaryOf(book *ledger.Ledger, run *model.State, goal metric.Goal) metric.Summary {
	all := attempt.Metrics(book, run).Summary()
	summary := metric.Summary{Stats: all.Reported(), Progress: all.Progress}
	if wanted := all.Find(goal.Metric); wanted != nil && summary.Find(goal.Metric) == nil {
		summary.Stats = append(summary.Stats, *wanted)
	}
	return summary
}

// noteEnd records that the job has ended, before its results are brought home.
func (r *record) noteEnd() {
	l, b := r.Pool.Lease(), r.board
	l.Ended = cmp.Or(l.Ended, r.post.Lease.OffSince, r.log.Now())
	r.noteMetrics()
	took, cost := Usage(b.env.Ledger, r.State, b.config.Rates(), r.log.Now())
	b.change(func() {
		t := r.trial
		t.Time, t.Cost = took, cost
		if result := r.Attempt().Result; t.State == model.TrialRunning && result != nil && !result.GoesOn() {
			t.ExitCode = &result.ExitCode
			b.move(t, model.TrialEnded)
			b.noteProgress(t.Holder)
			b.save(t)
		}
	})
}

func (r *record) hasOutputToFetch() bool {
	result := r.Attempt().Result
	return r.Live() != nil && r.Job.Output != "" && result != nil && result.Ending != event.NotStarted && !attempt.Collected(r.State, r.Job.Output)
}

// collect brings a trial's output home. It returns an error if that is worth trying again.
// undelivered is set if the results are known to be missing or incomplete.
func (r *record) collect(ctx context.Context, client agent.Client) (undelivered *msg.Message, err error) {
	a := r.Attempt()
	from := attempt.Source{Instance: r.post.Lease.Instance, Dir: a.Dir, Path: r.Job.Output}
	switch err := r.work.Results.Fetch(ctx, attempt.Connected(client), 0, from, r.Job.OutputTo, a.Result.Succeeded()); {
	case err == nil:
		r.work.Results.NoteCollected(a)
		return nil, nil
	case !attempt.Unreached(err):
		return from.NotFetched(err), nil
	case step.Permanent(err):
		r.log.Warn(from.NotFetched(err))
		fallthrough
	default:
		return nil, err
	}
}

// close ends the attempt. A trial whose job has not come to an end of its own waits for another machine.
func (r *record) close(undelivered *msg.Message) {
	result := r.Attempt().Result
	if r.Live() != nil {
		outcome := model.Outcome{Status: msg.StatusInterrupted, Reason: msg.Interrupted.With()}
		switch {
		case result == nil || result.GoesOn() || r.Live().Lost:
			r.Live().Lost = true
		case undelivered != nil && result.Succeeded():
			outcome = model.Outcome{Status: msg.StatusFailed, Reason: undelivered}
		default:
			outcome = attempt.OutcomeOf(result)
		}
		r.log.Conclude(outcome)
		r.log.MoveLease(model.Closed)
		r.log.MovePool(model.PoolClosed)
		r.Closed = r.log.Now()
		r.log.Commit()
	}
	b, t := r.board, r.trial
	b.change(func() {
		next := r.verdict(t.Pruned)
		if t.State == model.TrialRunning && next != model.TrialWaiting {
			b.move(t, model.TrialEnded)
		}
		b.move(t, next)
		t.Attempts, b.proven = r.Attempt().Number, b.proven || next.Finished()
		if next == model.TrialSucceeded {
			b.longestTrial = max(b.longestTrial, t.Time)
		}
		if next == model.TrialFailed {
			t.ExitCode, b.failures = &r.Outcome.Status, b.failures+1
		}
		b.save(t)
	})
	b.news.trialEnded(b.read(t), result, r.Outcome.Reason)
}

func (r *record) verdict(pruned bool) model.TrialState {
	result, cut := r.Attempt().Result, r.Pool.Lease().Lost
	switch {
	case pruned && (cut || result.Ending == event.Interrupted):
		return model.TrialPruned
	case cut:
		return model.TrialWaiting
	case result.Ending == event.Interrupted, result.Ending == event.Limited:
		return model.TrialStopped
	case r.Outcome.Succeeded():
		return model.TrialSucceeded
	}
	return model.TrialFailed
}

// Usage returns how long a trial's job has run, in all of its attempts, and what its cards have cost meanwhile.
func Usage(book *ledger.Ledger, run *model.State, rates bidding.Rates, now time.Time) (took time.Duration, cost bidding.Money) {
	events, _ := book.Events(run.ID) // without them it has not run
	for _, a := range run.Attempts {
		l := run.LeaseOf(a)
		ran := runningTime(slices.DeleteFunc(slices.Clone(events), func(e event.Event) bool { return e.Attempt != a.Number }), cmp.Or(l.Ended, now))
		cost.Currency = cmp.Or(cost.Currency, l.Currency())
		converted, _ := rates.Convert(l.Price.ExactCost(l.GPUs, ran), cost.Currency) // without a rate it is left out
		took, cost.Amount = took+ran, cost.Amount+converted.Amount
	}
	return took, cost
}

// runningTime adds up an attempt's starts. One that has no end lasts until that time.
func runningTime(events []event.Event, until time.Time) (ran time.Duration) {
	var since time.Time
	end := func(at time.Time) {
		if !since.IsZero() {
			ran, since = ran+max(at.Sub(since), 0), time.Time{}
		}
	}
	for _, e := range events {
		switch body := e.Body.(type) {
		case *event.Started:
			since = e.Time
		case *event.Saving:
			end(e.Time)
		case *event.Finished:
			end(clock.Earlier(e.Time, since.Add(body.Seconds.Duration())))
			ran = cmp.Or(ran, body.Seconds.Duration()) // only its end is known, from the store
		}
	}
	end(until)
	return ran
}
