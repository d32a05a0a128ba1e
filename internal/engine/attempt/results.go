package attempt

import (
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Results brings what a job has written home.
type Results struct{ parts }

// Fetch brings a path from a machine into the folder to, and says what came.
// If expected is set, it is an error that the job has written nothing there.
func (r *Results) Fetch(ctx context.Context, host Host, timeout time.Duration, from Source, to string, expected bool) error {
	var got transfer.Received
	err := host.Call(ctx, timeout, func(client agent.Client) (err error) {
		got, err = client.Fetch(ctx, r.download(from.Dir, from.Path, to))
		return err
	})
	if err != nil {
		return unreachable{err}
	}
	return r.sayReceived(got, to, expected)
}

// Source is a path in a job's folder on an instance.
type Source struct{ Instance, Dir, Path string }

// NotFetched words a failure to bring the path home.
func (s Source) NotFetched(cause error) *msg.Message {
	return msg.OutputNotFetched.With("path", s.Path, "dir", s.Dir, "instance", s.Instance, "detail", cause)
}

// unreachable is a fetch that failed before it was known what there is to bring.
type unreachable struct{ error }

func (u unreachable) Unwrap() error { return u.error }

// Unreached reports whether a fetch has failed before it was known what there is to bring.
func Unreached(err error) bool {
	_, is := errors.AsType[unreachable](err)
	return is
}

// FoundEmpty reports whether a fetch has failed only because the job wrote nothing at that path.
func FoundEmpty(err error) bool { return msg.NoNewFiles.Is(errors.Unwrap(err)) }

// Collect brings the output of a job that has ended home, from its machine or else from the store.
func (r *Results) Collect(ctx context.Context, host Host, a *model.Attempt) (problem *msg.Message) {
	const timeout = 2 * time.Minute
	from := Source{r.run.LeaseOf(a).Instance, a.Dir, r.run.Job.Output}
	err := r.Fetch(ctx, host, timeout, from, r.run.Job.OutputTo, a.Result.Succeeded())
	if err == nil || Unreached(err) && r.CollectStored(ctx) {
		return nil
	}
	if step.MachineGone(err) {
		err = msg.OffAfterJob.With()
	}
	problem = from.NotFetched(err)
	if ctx.Err() == nil {
		r.log.Warn(problem)
	}
	return problem
}

// CollectStored reports whether it has brought all of the output home from the store.
func (r *Results) CollectStored(ctx context.Context) bool {
	found, _ := r.FindStored(ctx, r.run.Job.Output) // if the store does not answer, nothing is known to be there
	return found.Complete && r.Restore(ctx, found, r.run.Job.OutputTo) == nil
}

// NoteCollected records that an attempt's output has been brought home.
// It records nothing if the job last ran on another machine, because the output is still there.
func (r *Results) NoteCollected(a *model.Attempt) {
	began := a.Result.Ending != event.NotStarted
	sawLastWork := r.run.LastWorked() == nil || began && HasLastWork(r.run, r.run.LeaseOf(a).Instance)
	if output := r.run.Job.Output; sawLastWork && output != "" && !Collected(r.run, output) {
		r.run.Collected = append(r.run.Collected, output)
	}
}
