package event

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model/metric"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Tally counts a sweep's trials, and has the best of them.
type Tally struct {
	Sweep     string `json:"sweep"`
	Succeeded int    `json:"succeeded"`
	Failed    int    `json:"failed"`
	// Stopped counts those that were ended early, and Left those that have not come to an end.
	Stopped int    `json:"stopped"`
	Left    int    `json:"left"`
	Metric  string `json:"metric,omitempty"`
	Best    []Row  `json:"best,omitempty"`
	// Instance is set if it counts only that machine's trials. GaveUp is then set if it has stopped because its first trials all failed.
	Instance string `json:"instance,omitempty"`
	GaveUp   bool   `json:"gave_up,omitempty"`
}

// Row is a trial with its best value so far.
type Row struct {
	Values string        `json:"values"`
	Best   *metric.Value `json:"best,omitempty"`
	// Step and Instance are set while it runs.
	Step     *metric.Value `json:"step,omitempty"`
	Instance string        `json:"instance,omitempty"`
}

// BestRows is how many rows a [Tally] has at most.
const BestRows = 3

// Ended counts the trials that have come to an end.
func (t *Tally) Ended() int { return t.Succeeded + t.Failed + t.Stopped }

// Counts words the numbers.
func (t *Tally) Counts() *msg.Message {
	return msg.TrialCounts.With("succeeded", t.Succeeded, "failed", t.Failed, "stopped", t.Stopped, "left", t.Left)
}

// Text words the tally of a sweep, or of a machine, that has ended.
func (t *Tally) Text(lang msg.Lang) string {
	head := msg.SweepEnded.With("name", t.Sweep, "counts", t.Counts())
	if t.Instance != "" {
		head = msg.SweepMachineEnded.With("instance", t.Instance, "succeeded", t.Succeeded, "failed", t.Failed, "name", t.Sweep)
	}
	lines := []string{head.In(lang)}
	if t.GaveUp {
		lines = append(lines, msg.FirstTrialsFailed.With("count", t.Failed).In(lang))
	}
	for i, row := range t.Best {
		lines = append(lines, msg.Plain(fmt.Sprintf("%d. %s  %s %v", i+1, row.Values, t.Metric, *row.Best)))
	}
	return strings.Join(lines, "\n")
}

// Sweep is where a sweep stands.
type Sweep struct {
	Tally
	Running []Row `json:"running,omitempty"`
	// Machines counts those that are at work.
	Machines int             `json:"machines"`
	Costs    []bidding.Money `json:"costs,omitempty"`
}

func (*Sweep) Type() string { return "sweep" }
func (e *Sweep) Text(lang msg.Lang) string {
	return msg.SweepStands.With("name", e.Sweep, "counts", e.Counts(), "machines", e.Machines, "cost", cmp.Or(Sum(e.Costs), "-")).In(lang)
}

// Trial is a trial that has begun, ended, or lost its machine. The event's run is the trial's.
type Trial struct {
	Name   string `json:"name"`
	Values string `json:"values"`
	// State is running, succeeded, failed, pruned, stopped or waiting.
	State    string        `json:"state"`
	Instance string        `json:"instance,omitempty"`
	ExitCode *int          `json:"exit_code,omitempty"`
	Cause    *msg.Message  `json:"cause,omitempty"`
	Metric   string        `json:"metric,omitempty"`
	Best     *metric.Value `json:"best,omitempty"`
}

func (*Trial) Type() string { return "trial" }
func (e *Trial) Text(lang msg.Lang) string {
	state := TrialState(e.State)
	switch e.State {
	case "running":
		state = msg.TrialRunsOn.With("instance", e.Instance)
	case "failed":
		state = msg.TrialFailedWith.With("status", *e.ExitCode, "run", e.Name)
	}
	text := fmt.Sprintf("%s %s: %s", e.Name, e.Values, state.In(lang))
	if e.Best != nil {
		text += fmt.Sprintf(", %s %v", e.Metric, *e.Best)
	}
	if e.Cause != nil {
		text += "\n" + e.Cause.In(lang)
	}
	return msg.Plain(text)
}

var trialStates = map[string]*msg.Template{
	"waiting": msg.StateWaiting, "running": msg.StateRunning, "unfetched": msg.StateUnfetched, "unknown": msg.StateUnread, "diverged": msg.StateDiverged,
	"succeeded": msg.StateSucceeded, "failed": msg.StateFailed, "pruned": msg.StatePruned, "stopped": msg.StateStopped,
}

// TrialState words the state that a trial is shown in.
func TrialState(state string) *msg.Message { return cmp.Or(trialStates[state], msg.StateUnread).With() }
