package model

import (
	"time"

	"github.com/gpu-snipe/snipe/internal/model/event"
)

// Attempt is one try of a run, on one lease.
type Attempt struct {
	Number int          `json:"number"`
	Lease  int          `json:"lease"`
	State  AttemptState `json:"state"`
	// Dir is the job's folder on the machine.
	Dir string `json:"dir,omitempty"`
	// Go is set before the agent is told to start the job, and JobStarted once it is known to have.
	Go         bool `json:"go,omitempty"`
	JobStarted bool `json:"job_started,omitempty"`
	// Queued is set while the job waits on its machine, for cards or for another run.
	Queued bool `json:"queued,omitempty"`
	// Restarts counts the times that the job failed and was run again.
	Restarts int `json:"restarts,omitempty"`
	// EventsRead is the offset reached in the agent's events.
	EventsRead int64 `json:"events_read,omitempty"`
	// LogCut is set if the machine went off before the end of the log was copied.
	LogCut bool `json:"log_cut,omitempty"`

	Progress
	// StoreOutlives is set if the job's store does not go with the machine.
	StoreOutlives  bool      `json:"outlived,omitempty"`
	LastCheckpoint time.Time `json:"last_checkpoint,omitzero"`
	// Progressed is set once a checkpoint has held something new.
	Progressed bool `json:"progressed,omitempty"`
	// OutputStored is set if the store says that the latest save of --output left nothing out.
	OutputStored bool `json:"output_stored,omitempty"`

	// Exit is how the job ended, while its last save is under way. It becomes the Result if nothing more is heard.
	Exit   *event.Finished `json:"exit,omitempty"`
	Result *event.Finished `json:"result,omitempty"`
}

// AttemptState is where an attempt stands.
type AttemptState string

// The states of an attempt, in their usual order. The last four are final.
const (
	// Assigned waits for its lease to be ready.
	Assigned AttemptState = "assigned"
	// Staging has its files sent.
	Staging AttemptState = "staging"
	Running AttemptState = "running"
	// Ended has a result, and its output is yet to be brought home.
	Ended AttemptState = "ended"

	Done AttemptState = "done"
	// Lost has lost its machine, and another attempt may follow.
	Lost AttemptState = "lost"
	// Cancelled never began its job.
	Cancelled AttemptState = "cancelled"
	// Unknown may have run its job, and nobody has seen how that ended. A fetch may find out.
	Unknown AttemptState = "unknown"
)

var attemptMoves = moves[AttemptState]{
	Assigned: {Staging, Done, Lost, Cancelled},
	Staging:  {Running, Done, Lost, Cancelled, Unknown},
	Running:  {Ended, Done, Lost, Unknown},
	Ended:    {Done, Lost},
	Unknown:  {Done},
}

// Final reports whether an attempt in this state has no more use for its lease.
func (s AttemptState) Final() bool { return s == Done || s == Lost || s == Cancelled || s == Unknown }

// MoveTo changes the attempt's state, if its table allows that.
func (a *Attempt) MoveTo(next AttemptState) error {
	return attemptMoves.apply("an attempt", &a.State, next)
}

func (a *Attempt) finalState(l *Lease) AttemptState {
	switch {
	case l.Lost:
		return Lost
	case a.Result != nil:
		return Done
	case a.Go || a.State == Running:
		return Unknown
	}
	return Cancelled
}

// Moved reports whether its job was stopped in order to go on elsewhere.
func (a *Attempt) Moved() bool { return a.Result != nil && a.Result.Ending == event.Moved }
