package runner

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/poll"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// moreTimeout is how long a machine without work waits for a controller that is there to give it some.
const moreTimeout = 30 * time.Second

// workload is what a runner does with its cards: one job, or a backlog of trials.
type workload interface {
	// work returns when the cards are no longer needed. The end of ctx stops it.
	work(life, ctx context.Context) *event.Finished
}

func workloadOf(w *worker) workload {
	if w.spec.Trials == nil {
		return w
	}
	return &dispatcher{worker: w, backlog: protocol.Backlog{Folder: w.folder}, read: map[string]bool{}, ended: map[string]trialEnd{}}
}

// dispatcher works through the backlog on one of a sweep's machines. It prepares the machine once, and runs a trial on each group of cards.
type dispatcher struct {
	*worker
	backlog protocol.Backlog
	// read has the handouts that have been read, and queue their trials that have not been dealt with.
	read  map[string]bool
	queue []protocol.Trial
	// ended has the trials that have come to their end here, by their folders.
	ended map[string]trialEnd
}

// slot is the cards of one trial.
type slot struct {
	cards   []gpu.Card
	devices string
}

// turn is one stretch of a dispatcher's work with the cards.
type turn struct {
	*dispatcher
	copies *copies
	free   []slot
	freed  chan slot
	ends   chan trialEnd
	// running has the folders of the trials that are under way.
	running map[string]bool
	begun   bool
	// cut are the trials that the end of this turn has cut short.
	cut []protocol.Trial
	// yields is set once the cards are to go back to a shared server's queue, and problem once no trial can be begun.
	yields  bool
	problem error
}

func (d *dispatcher) work(life, ctx context.Context) *event.Finished {
	ctx, stop := d.withinLimits(ctx)
	defer stop(nil)
	slots := d.slots()
	if len(slots) == 0 {
		return d.judge(ctx, exit{err: msg.TrialTooWide.With("trial", d.spec.Trials.GPUs, "gpus", d.cards.count())})
	}
	if status, err := d.prepare(life, ctx); status != 0 || err != nil {
		return d.judge(ctx, exit{status: status, err: err})
	}
	began := d.Now()
	t := &turn{dispatcher: d, copies: newCopies(d.attempt), free: slots, freed: make(chan slot, len(slots)), ends: make(chan trialEnd), running: map[string]bool{}}
	t.serve(life, ctx)
	t.copies.close()
	d.queue = append(t.cut, d.queue...)
	result := d.judge(ctx, exit{ran: true, took: d.Now().Sub(began)})
	d.addTally(result)
	switch {
	case result.Ending != event.Exited:
	case t.problem != nil:
		result.ExitCode, result.Problem = msg.StatusFailed, msg.From(t.problem)
	case t.yields:
		result.Ending = event.TimeLimit
	}
	return result
}

func (d *dispatcher) slots() (all []slot) {
	width, devices := d.spec.Trials.GPUs, strings.Split(d.cards.devices, ",")
	for at := 0; at+width <= len(devices); at += width {
		s := slot{devices: strings.Join(devices[at:at+width], ",")}
		if len(d.cards.given) == len(devices) { // a scheduler's cards may not be readable
			s.cards = d.cards.given[at : at+width]
		}
		all = append(all, s)
	}
	return all
}

// prepare brings the data and installs. It returns the status of an install that has failed.
func (d *dispatcher) prepare(life, ctx context.Context) (status int, err error) {
	if d.readProgress() != nil { // an earlier runner has prepared the machine, and its trials may be running
		return 0, nil
	}
	if err := os.MkdirAll(d.spec.Dir, 0o755); err != nil {
		return 0, err
	}
	shell, err := d.login.openShell(ctx)
	if err != nil {
		return 0, err
	}
	defer func() { shell.Close() }()
	if status, err := d.prepareMachine(life, ctx, &shell); status != 0 || cmp.Or(err, ctx.Err()) != nil {
		return status, cmp.Or(err, ctx.Err())
	}
	d.noteProgress(jobProgress{Began: d.Now()})
	d.events.Emit(&event.Started{Dir: d.spec.Dir, Devices: d.cards.devices})
	return 0, nil
}

// serve returns when no trial runs, and none is going to.
func (t *turn) serve(life, ctx context.Context) {
	pace, workedAt := poll.NewPace(), time.Now()
	for {
		for len(t.free) > 0 && t.mayBegin(ctx) && t.beginNext(life, ctx) {
			continue
		}
		// The request is read before the backlog is read once more, so that no trial which came with it is missed.
		nothingComes := t.folder.Asked(protocol.NoMore) || !t.attended() || time.Since(workedAt) > moreTimeout
		if len(t.running) == 0 && (!t.mayBegin(ctx) || nothingComes && len(t.free) > 0 && !t.beginNext(life, ctx)) {
			return
		}
		var readAgain <-chan time.Time
		if len(t.free) > 0 && t.mayBegin(ctx) {
			readAgain = pace.Next()
		}
		select {
		case s := <-t.freed:
			t.free, pace = append(t.free, s), poll.NewPace()
		case end := <-t.ends:
			t.noteEnd(end)
			pace, workedAt = poll.NewPace(), time.Now()
		case <-readAgain:
		}
	}
}

func (t *turn) mayBegin(ctx context.Context) bool {
	return ctx.Err() == nil && !t.yields && t.problem == nil && !t.givesUp()
}

// beginNext begins the next trial, and reports whether there was one.
// If a colleague is waiting on a shared server, the cards go back to the queue after one trial.
func (t *turn) beginNext(life, ctx context.Context) bool {
	t.queue = append(t.queue, t.backlog.Read(t.read)...)
	if t.yields = len(t.queue) > 0 && t.begun && t.othersWait(ctx); t.yields {
		return false
	}
	for ; len(t.queue) > 0; t.queue = t.queue[1:] {
		next := t.queue[0]
		if _, ended := t.ended[next.Folder]; ended || t.running[next.Folder] { // a handout may be repeated
			continue
		}
		trial, err := t.take(next)
		if t.problem = err; err != nil {
			return false
		}
		if trial != nil {
			t.start(life, ctx, trial)
			return true
		}
	}
	return false
}

// take returns nil for a trial that has been withdrawn, or that an earlier runner has seen through.
func (t *turn) take(entry protocol.Trial) (*trial, error) {
	if own, err := t.backlog.Take(entry); !own {
		return nil, err
	}
	trial, err := newTrial(t.worker, entry, t.backlog.TrialFolder(entry.Folder))
	if err != nil {
		return nil, err
	}
	if result := trial.catchUp(); result != nil {
		t.ended[entry.Folder] = trial.end(result)
		return nil, nil
	}
	return trial, t.backlog.Begin(entry, t.spec.LogDir)
}

// start gives a trial a free slot: the one that it had, if an earlier runner has left it running.
func (t *turn) start(life, ctx context.Context, trial *trial) {
	at := max(slices.IndexFunc(t.free, func(s slot) bool { return s.devices == trial.cards.devices }), 0)
	s := t.free[at]
	t.free, t.running[trial.entry.Folder], t.begun = slices.Delete(t.free, at, at+1), true, true
	trial.cardsAreFree = sync.OnceFunc(func() { t.freed <- s })
	go func() {
		result := trial.runOn(life, ctx, s, t.copies)
		t.ends <- trial.end(result)
		trial.cardsAreFree()
	}()
}

func (t *turn) noteEnd(end trialEnd) {
	delete(t.running, end.Folder)
	t.stalls.progressed = t.stalls.progressed || end.progressed
	if end.result == nil {
		t.cut = append(t.cut, end.Trial)
		return
	}
	t.ended[end.Folder] = end
}

// givesUp reports whether the first trials have all failed, here and as far as is known elsewhere.
func (d *dispatcher) givesUp() bool {
	for _, end := range d.ended {
		if !end.failed() {
			return false
		}
	}
	return len(d.ended) >= protocol.FailuresToGiveUp && !d.folder.Asked(protocol.Proven)
}

// addTally gives the machine's result what its trials have come to.
func (d *dispatcher) addTally(result *event.Finished) {
	ends := slices.SortedFunc(maps.Values(d.ended), func(a, b trialEnd) int { return strings.Compare(a.Folder, b.Folder) })
	tally := &event.Tally{Sweep: d.spec.Origin.Name, Instance: d.spec.Instance, GaveUp: d.givesUp()}
	goal := d.spec.Trials.Goal
	for _, end := range ends {
		goal = goal.Or(end.summary)
		switch {
		case end.failed():
			tally.Failed++
			result.Tail, result.Cause = end.result.Tail, end.result.Cause
		case end.result.Succeeded():
			tally.Succeeded++
		default:
			tally.Stopped++
		}
	}
	slices.SortStableFunc(ends, func(a, b trialEnd) int { return goal.Rank(goal.StandingOf(a.summary), goal.StandingOf(b.summary)) })
	for _, end := range ends {
		if standing := goal.StandingOf(end.summary); standing.Ranks() && !end.failed() && len(tally.Best) < event.BestRows {
			tally.Metric, tally.Best = goal.Metric, append(tally.Best, event.Row{Values: end.Values.String(), Best: standing.Best})
		}
	}
	result.Trials = tally
}
