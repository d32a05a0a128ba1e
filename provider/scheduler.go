package provider

import (
	"context"
	"time"
)

// Scheduler is a batch queue. There snipe holds a job instead of an instance, which is pending until the scheduler starts its command.
// As with a [Provider], its errors are of this package's kinds, and it never sleeps or repeats a call.
type Scheduler interface {
	// Check refuses, with ErrRefused, what the queue would refuse or never start. It submits nothing.
	Check(ctx context.Context, batch Batch) error
	// Submit returns the job's id. See [Undone] for how to read its error.
	Submit(ctx context.Context, batch Batch) (id string, err error)
	// Job finds the job that was submitted under that name. id is empty if it is not known. A job that is not known is ErrNotFound.
	Job(ctx context.Context, id, name string) (Job, error)
	// Cancel asks for a job to end. Only Job shows whether it has, whatever the error. It may be repeated.
	Cancel(ctx context.Context, id string) error
	// Directives returns the directives in a user's own batch script.
	Directives(script string) []string
	// Hooks are the shell lines that the command needs inside a job of that batch.
	Hooks(batch Batch) Hooks
}

// Previewer is a [Scheduler] that can tell what a batch will be given, where its directives or the cluster decide that.
type Previewer interface {
	Preview(ctx context.Context, batch Batch) (Allocation, error)
}

// Allocation is what a job will be given. A zero field is not known.
type Allocation struct {
	// Time is the shortest time limit that the job may get.
	Time time.Duration
	// GPUs is for each node.
	GPUs int
}

// Finder is a [Scheduler] whose batches can choose among clusters, so that a name alone does not find a job.
type Finder interface {
	// Find is Job for a batch whose id is not known.
	Find(ctx context.Context, batch Batch) (Job, error)
}

// Batch is what to submit. Zero fields are left to the directives and the cluster.
type Batch struct {
	// Name is unique, and finds the job if the reply to its submission is lost.
	Name        string
	Queue, Host string
	Nodes, CPUs int
	// GPUs is for each node. 0 asks for none, for clusters that do not hand cards out.
	GPUs int
	// Model picks one of the cluster's names for its GPU models, or reports that none will do. It may be nil.
	Model func(known []string) (string, bool)
	Time  time.Duration // the time limit
	// Warning is how long before the time limit the command wants SIGUSR1, where the scheduler can send it.
	Warning time.Duration
	// Directives are further options, one each, without the script's comment prefix.
	Directives []string
	// Log is the scheduler's own output file. Its folder exists.
	Log     string
	Command []string // a program and its arguments
}

// Hooks are POSIX shell lines. Any may be empty.
type Hooks struct {
	// Requeue puts the running job back in the queue under the same id.
	Requeue string
	// Spread is a prefix that runs a command once on each node, with NODE_RANK set. Terminate signals those commands.
	Spread, Terminate string
	// Warns is set if the scheduler sends the signal that Batch.Warning asks for.
	Warns bool
}

// JobState is where a batch job stands.
type JobState string

// The states. One that a driver does not know is JobRunning: it must not be taken for ended.
const (
	JobPending JobState = "pending"
	JobRunning JobState = "running"
	// JobEnded succeeded, or the scheduler does not say why it ended.
	JobEnded  JobState = "ended"
	JobFailed JobState = "failed"
	// JobEvicted met its time limit, a pre-emption or a node's failure.
	JobEvicted   JobState = "evicted"
	JobCancelled JobState = "cancelled"
)

// Over reports whether the job will not run again.
func (s JobState) Over() bool { return s != JobPending && s != JobRunning }

// Job is a batch job as the scheduler reports it.
type Job struct {
	ID     string
	State  JobState
	Status string // the scheduler's own word
	Reason string // why it waits or ended, if the scheduler says
	// Hopeless is set for a pending job that will never start.
	Hopeless bool
}

// Runner runs a POSIX shell line where the scheduler's commands are. Its error means that the
// line's fate is not known; a line that ran and failed is an Output with its status.
type Runner func(ctx context.Context, line, stdin string) (Output, error)

// Output is what a line printed, and its exit status.
type Output struct {
	Stdout, Stderr string
	Status         int
}
