package event

import (
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// Progress is a transfer under way.
type Progress struct {
	What string `json:"what"`
	// Down is set if it comes from the store.
	Down  bool  `json:"down,omitempty"`
	Bytes int64 `json:"bytes"`
	Total int64 `json:"total"`
}

func (*Progress) Type() string { return "progress" }
func (e *Progress) Text(lang msg.Lang) string {
	template := msg.Progress
	if e.Down {
		template = msg.Receiving
	}
	return template.With("what", e.What, "bytes", Bytes(e.Bytes), "total", Bytes(e.Total), "percent", e.Bytes*100/max(e.Total, 1)).In(lang)
}

// Started is the job's command beginning, after any setup.
type Started struct {
	Dir        string `json:"dir"`
	Devices    string `json:"devices"`
	ResumeFrom string `json:"resume_from,omitempty"`
}

func (*Started) Type() string { return "started" }
func (e *Started) Text(lang msg.Lang) string {
	return msg.Started.With("dir", e.Dir, "devices", e.Devices).In(lang)
}

// Log is some of the job's output.
type Log struct {
	Output string `json:"text"`
}

func (*Log) Type() string           { return "log" }
func (e *Log) Text(msg.Lang) string { return e.Output }

// Checkpoint is a checkpoint that is safe in its store.
type Checkpoint struct {
	Generation int   `json:"generation"`
	Files      int   `json:"files"`
	Bytes      int64 `json:"bytes"`
	Sent       int64 `json:"sent_bytes"`
	Final      bool  `json:"final"`
	// Repeat is set if it holds no state of the job that the checkpoint before it lacks.
	Repeat bool `json:"repeat,omitempty"`
	// Seconds is how long the save took.
	Seconds Seconds `json:"seconds"`
	// Safe is how much of the attempt's running time its checkpoints hold. It is set in a run with a deadline.
	Safe Seconds `json:"safe_seconds,omitempty"`
}

func (*Checkpoint) Type() string { return "checkpoint" }
func (e *Checkpoint) Text(lang msg.Lang) string {
	template := msg.CheckpointSaved
	if e.Final {
		template = msg.LastCheckpointSaved
	}
	return template.With("generation", e.Generation, "files", e.Files, "size", Bytes(e.Bytes), "sent", Bytes(e.Sent)).In(lang)
}

// Ending is how a job came to its end.
type Ending string

// The endings.
const (
	Exited      Ending = "exited"
	SetupFailed Ending = "setup_failed"
	Interrupted Ending = "interrupted" // by the user
	Terminated  Ending = "terminated"  // by a signal to the agent, as when the machine goes down
	TimeLimit   Ending = "time_limit"  // of a queue or a machine's policy; the job goes on in another attempt
	Limited     Ending = "limit"       // by the user's own limit, or by time limits that it made no progress between; see Finished.Limit
	Moved       Ending = "moved"       // to go on with a cheaper machine
	NotStarted  Ending = "not_started" // see Finished.Problem
)

// Saving is a job that has ended, and whose last checkpoint and results are on their way to the store.
type Saving struct {
	// Result stands for the [Finished] event if the machine goes off before that comes.
	Result *Finished `json:"result"`
}

func (*Saving) Type() string                { return "saving" }
func (e *Saving) Text(lang msg.Lang) string { return msg.SavingLast.With().In(lang) }

// Finished is the end of the job.
type Finished struct {
	Ending   Ending  `json:"ending"`
	ExitCode int     `json:"exit_code"`
	Seconds  Seconds `json:"seconds"`
	// Tail is the end of a failed job's log.
	Tail string `json:"tail,omitempty"`
	// Cause is the likely reason for a failure, if its last lines or its status show one.
	Cause *msg.Message `json:"cause,omitempty"`
	// Problem is a failure of snipe's own: a restore, or the last checkpoint.
	Problem *msg.Message `json:"problem,omitempty"`
	// Partial is set if the last checkpoint lacks a model's file that looked torn.
	Partial bool `json:"partial,omitempty"`
	// OutputSaved is set if the job wrote results, and all of them are in the store.
	OutputSaved bool `json:"output_saved,omitempty"`
	// StatusUnknown is set if the command left work running whose status could not be had. snipe waited for it, but ExitCode is only the command's.
	StatusUnknown bool `json:"status_unknown,omitempty"`
	// Limit is the limit that ended it.
	Limit *msg.Message `json:"limit,omitempty"`
	// Stalls counts the attempts in a row, with this one, that have reached a time limit without writing a checkpoint.
	Stalls int `json:"stalls,omitempty"`
	// Prepared is set if the job has only prepared a named machine.
	Prepared bool `json:"prepared,omitempty"`
	// Metrics is what the job has last reported, if anything.
	Metrics *Report `json:"metrics,omitempty"`
	// Trials is set at the end of a sweep, and of the work of one of its machines.
	Trials *Tally `json:"trials,omitempty"`
	// HoldUntil is set if the machine now waits for its owner.
	HoldUntil time.Time `json:"hold_until,omitzero"`
}

// Saved reports whether the last checkpoint, if there was to be one, has all that matters.
func (e *Finished) Saved() bool { return e.Problem == nil && !e.Partial }

// GoesOn reports whether the job was cut short by its machine or its queue, and has not come to an end of its own.
func (e *Finished) GoesOn() bool { return e.Ending == Terminated || e.Ending == TimeLimit }

// Succeeded reports whether the job ended well and all of it is saved.
func (e *Finished) Succeeded() bool { return e.Ending == Exited && e.ExitCode == 0 && e.Problem == nil }

// KnownToHaveSucceeded is Succeeded without the jobs whose background work may have failed unseen.
func (e *Finished) KnownToHaveSucceeded() bool { return e.Succeeded() && !e.StatusUnknown }

func (*Finished) Type() string { return "finished" }
func (e *Finished) Text(lang msg.Lang) string {
	var lines []string
	if e.Trials != nil {
		lines = append(lines, e.Trials.Text(lang))
	}
	if e.Trials == nil || e.Ending != Exited {
		lines = append(lines, e.headline().In(lang))
	}
	if e.Metrics != nil {
		lines = append(lines, msg.FinalMetrics.With("progress", e.Metrics.Text(lang)).In(lang))
	}
	for _, more := range []*msg.Message{e.Cause, e.Problem} {
		if more != nil {
			lines = append(lines, more.In(lang))
		}
	}
	return strings.Join(lines, "\n")
}

func (e *Finished) headline() *msg.Message {
	var m *msg.Message
	switch took := e.Seconds.Duration(); {
	case e.Ending == NotStarted:
		m = msg.JobNotStarted.With()
	case e.Ending == Interrupted:
		m = msg.JobInterrupted.With("duration", took)
	case e.Ending == Terminated:
		m = msg.JobTerminated.With("duration", took)
	case e.Ending == Moved:
		m = msg.JobMoved.With("duration", took)
	case e.Limit != nil:
		m = msg.JobLimited.With("duration", took, "reason", e.Limit)
	case e.Ending == TimeLimit:
		m = msg.JobOutOfTime.With("duration", took)
	case e.Ending == SetupFailed:
		m = msg.SetupFailed.With("status", e.ExitCode)
	case e.ExitCode != 0:
		m = msg.JobFailed.With("status", e.ExitCode, "duration", took)
	case e.StatusUnknown:
		m = msg.JobEndedInBackground.With("duration", took)
	case e.Prepared:
		m = msg.MachinePrepared.With()
	default:
		m = msg.JobSucceeded.With("duration", took)
	}
	return m
}
