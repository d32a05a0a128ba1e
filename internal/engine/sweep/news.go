package sweep

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/metric"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// news tells the user of a sweep: each trial in the terminal, and in the chat only the start, trouble and the end. It is safe for concurrent use.
type news struct {
	board *board
	chat  *chat.Sender

	started, failed, unwritten, unreported sync.Once

	mu sync.Mutex
	// said has the notices that have been shown, which every holder would repeat.
	said map[string]bool
	// polling is the holder whose polls are shown, and installing the one whose output is.
	polling, installing string
	// goal is the sweep's, or else the likeliest once a trial has reported one. best are the leading rows.
	goal metric.Goal
	best []event.Row
}

func openNews(b *board) *news {
	n := &news{board: b, said: map[string]bool{}, goal: b.sweep.Trials.Goal}
	channels, err := b.config.Channels(b.sweep.Run.Job.Notify)
	if err != nil { // a broken channel must not keep anyone from stopping a machine
		n.warn(msg.From(err))
	}
	n.chat = b.env.OpenChat(channels, b.sweep.Name, n.warn)
	for _, t := range b.trials {
		n.rank(*t)
	}
	return n
}

func (n *news) close() { n.chat.Close(pool.ChatTimeout) }

func (n *news) stamp(body event.Body) event.Event {
	return event.Event{Time: n.board.env.Now(), Run: n.board.sweep.ID, Body: body}
}

func (n *news) notice(m *msg.Message) { n.board.env.Show(n.stamp(&event.Notice{Message: m})) }
func (n *news) warn(m *msg.Message)   { n.board.env.Show(n.stamp(&event.Warning{Message: m})) }

func (n *news) checkWrite(err error) {
	if err != nil {
		n.unwritten.Do(func() { n.warn(ledger.WriteFailure(err)) })
	}
}

func (n *news) fromHolder(holder string, e event.Event) {
	if _, won := e.Body.(*event.Acquired); won {
		n.started.Do(func() { n.chat.Tell(e) })
	}
	if n.isNews(holder, e.Body) {
		n.board.env.Show(e)
	}
}

// isNews reports whether a holder's event is worth showing. It is not if the sweep reports the same itself, or another holder has.
func (n *news) isNews(holder string, body event.Body) bool {
	const mostSaid = 1000
	n.mu.Lock()
	defer n.mu.Unlock()
	switch body := body.(type) {
	case *event.Poll:
		n.polling = cmp.Or(n.polling, holder)
		return n.polling == holder
	case *event.Ordered, *event.GaveUp:
		n.polling = ""
	case *event.Log:
		n.installing = cmp.Or(n.installing, holder)
		return n.installing == holder
	case *event.Started:
		return false
	case *event.Finished:
		return body.Problem != nil || body.Limit != nil || body.Ending == event.SetupFailed
	case *event.Notice:
		if len(n.said) > mostSaid {
			clear(n.said)
		}
		text := body.Text(msg.English)
		defer func() { n.said[text] = true }()
		return !n.said[text] && !msg.Interrupted.Is(body.Message)
	}
	return true
}

func (n *news) fromTrial(e event.Event) {
	if _, warning := e.Body.(*event.Warning); warning {
		n.board.env.Show(e)
	}
}

func (n *news) showTrial(t model.Trial, body event.Trial) {
	sweep := n.board.sweep
	body.Name, body.Values, body.State = sweep.RunName(&t), t.Values.String(), t.Shown()
	n.board.env.Show(event.Event{Time: n.board.env.Now(), Run: sweep.RunID(&t), Body: &body})
}

func (n *news) trialBegan(t model.Trial, instance string) {
	t.State, t.Summary = model.TrialRunning, metric.Summary{}
	n.showTrial(t, event.Trial{Instance: instance})
}

// trialEnded takes a result that may be nil, and the reason of the run's outcome.
func (n *news) trialEnded(t model.Trial, result *event.Finished, reason *msg.Message) {
	sweep, goal := n.board.sweep, n.rank(t)
	body := event.Trial{Metric: goal.Metric, Best: goal.Best(t.Summary)}
	if t.State == model.TrialFailed {
		body.ExitCode, body.Cause = t.ExitCode, cmp.Or(result.Cause, reason)
		n.failed.Do(func() {
			first := msg.FirstFailure.With("values", t.Values, "status", *t.ExitCode, "run", sweep.RunName(&t))
			notes := []*msg.Message{body.Cause}
			if result.Tail != "" {
				notes = append(notes, msg.LogTail.With("tail", result.Tail))
			}
			n.chat.Tell(n.stamp(&event.Warning{Message: first}), notes...)
		})
	}
	n.showTrial(t, body)
	if wanted := sweep.Trials.Goal.Metric; t.State == model.TrialSucceeded && wanted != "" && t.Summary.Find(wanted) == nil {
		n.unreported.Do(func() {
			e := n.stamp(&event.Warning{Message: msg.MetricNotReported.With("values", t.Values, "metric", wanted, "names", cmp.Or(strings.Join(t.Summary.Names(), ", "), "-"))})
			n.board.env.Show(e)
			n.chat.Tell(e)
		})
	}
}

// rank puts a trial that has ended among the leading rows, if it belongs there. It returns the goal.
func (n *news) rank(t model.Trial) metric.Goal {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.goal = n.goal.Or(t.Summary)
	values := t.Values.String()
	n.best = slices.DeleteFunc(n.best, func(row event.Row) bool { return row.Values == values })
	if standing := n.goal.StandingOf(t.Summary); standing.Ranks() && (t.State.Finished() || t.State == model.TrialStopped) {
		n.best = append(n.best, event.Row{Values: values, Best: standing.Best})
		slices.SortStableFunc(n.best, func(a, b event.Row) int { return n.goal.Compare(*a.Best, *b.Best) })
		n.best = n.best[:min(len(n.best), event.BestRows)]
	}
	return n.goal
}

// standing returns where the sweep stands.
func (n *news) standing() *event.Sweep {
	b := n.board
	n.mu.Lock()
	goal, best := n.goal, slices.Clone(n.best)
	n.mu.Unlock()
	costs := Costs(b.env.Ledger, b.sweep, b.env.Now())

	b.mu.Lock()
	defer b.mu.Unlock()
	standing := &event.Sweep{Tally: b.sweep.Count(b.trials), Costs: costs}
	standing.Metric, standing.Best = goal.Metric, best
	for _, w := range b.workers {
		if w.post == nil || w.post.Queued {
			continue
		}
		standing.Machines++
		running := b.on(w.holder, model.TrialRunning)
		for _, t := range running[max(len(running)-w.slots(), 0):] {
			own := goal.Or(t.Summary)
			standing.Metric = cmp.Or(standing.Metric, own.Metric)
			standing.Running = append(standing.Running, event.Row{Values: t.Values.String(), Best: own.Best(t.Summary), Step: t.Summary.Step(), Instance: w.post.Lease.Instance})
		}
	}
	return standing
}

// end reports the sweep's outcome and cost, in the terminal and in the chat.
func (n *news) end(outcome model.Outcome, took time.Duration) {
	standing := n.standing()
	e := n.stamp(&event.Finished{Ending: event.Exited, ExitCode: outcome.Status, Seconds: event.SecondsOf(took), Trials: &standing.Tally, Problem: outcome.Reason})
	notes := []*msg.Message{msg.SeeResults.With("name", n.board.sweep.Name)}
	if len(standing.Costs) > 0 {
		notes = slices.Insert(notes, 0, msg.SweepCost.With("cost", event.Sum(standing.Costs)))
	}
	n.board.env.Show(e)
	for _, note := range notes {
		n.notice(note)
	}
	n.chat.Tell(e, notes...)
}

// Costs returns what a sweep's machines have cost, one amount for each currency.
func Costs(book *ledger.Ledger, sweep *model.Sweep, now time.Time) []bidding.Money {
	runs, _ := book.Sweeps().Runs(sweep.ID) // without them nothing is shown
	var all model.Pool
	for _, run := range runs {
		all.Leases = append(all.Leases, run.Pool.Leases...)
	}
	return all.Costs(now)
}
