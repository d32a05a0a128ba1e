package model

import (
	"time"

	"github.com/gpu-snipe/snipe/internal/model/inputs"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Run is one job that the user asked for.
type Run struct {
	ID      string        `json:"id"`
	Name    string        `json:"name"`
	Created time.Time     `json:"created"`
	Job     job.Job       `json:"job"`
	Resume  inputs.Resume `json:"resume"`
	// Staged is the --data that rentals fetch from the store.
	Staged []inputs.Data `json:"staged,omitempty"`
	// PowerOff is a command with which the job switches its own machine off, if preflight found one.
	PowerOff string `json:"power_off,omitempty"`
	// Reopened is when the user last had the run go on after a power-off had ended it.
	Reopened time.Time `json:"reopened,omitzero"`
	// Collected lists the paths in the job's folder that have been brought home since it ended.
	Collected []string `json:"collected,omitempty"`
	// Outcome is set once the run's result is known. A machine may still have to be stopped.
	Outcome *Outcome `json:"outcome,omitempty"`
	// Closed is when nothing was left to do or to watch.
	Closed time.Time `json:"closed,omitzero"`
	// StopRequested and MayErase are requests that any process may make. Saving a run does not write them.
	StopRequested bool `json:"-"`
	MayErase      bool `json:"-"`
}

// Outcome is a run's result.
type Outcome struct {
	Status int `json:"status"`
	// Reason is nil if the status is the job's own.
	Reason *msg.Message `json:"reason,omitempty"`
	// Cause is set if the run ended without snipe learning how its job did.
	Cause Cause `json:"cause,omitempty"`
}

// Cause is why a run ended without its job's result.
type Cause string

// The causes.
const (
	// Unseen is a machine that went off while nobody watched. Its job may have finished.
	Unseen Cause = "unseen"
	// CutOff is a machine that was switched off under its job, or that snipe stopped because it had fallen silent.
	CutOff Cause = "cut_off"
	// DiskDeleted is a machine that was deleted under its job.
	DiskDeleted Cause = "disk_deleted"
)

// Succeeded reports whether the run did all of its work.
func (o *Outcome) Succeeded() bool { return o.Status == 0 && o.Reason == nil }

// EndedBy reports whether the run has ended for that cause.
func (r *Run) EndedBy(cause Cause) bool { return r.Outcome != nil && r.Outcome.Cause == cause }

// MayGoOnAgain reports whether the run was ended by something other than its job's end or the user's word to snipe.
func (r *Run) MayGoOnAgain() bool { return r.EndedBy(CutOff) || r.EndedBy(DiskDeleted) }
