package engine

import "context"

// Command steers the process that drives a run. A request to stop goes through the ledger instead, because any process may make it.
type Command int

// The commands. A second one of any kind makes the process leave at once, and say what may still bill.
const (
	// Interrupt is a person's wish to break off. What has not begun is stopped, and they are asked about a running job.
	Interrupt Command = iota + 1
	// Hangup says that the process is about to end. What has not begun is stopped, and a running job goes on alone.
	Hangup
	// Leave leaves the run open for a later process, as soon as nothing depends on this one:
	// a hunt pauses, a job goes on alone, and a machine that is starting or stopping is seen through.
	Leave
)

// UntilCommand returns a context that ends with the next of those commands.
func UntilCommand(parent context.Context, commands <-chan Command) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	go func() {
		defer cancel()
		select {
		case <-commands:
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
