package runner

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/agent/workspace"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/metric"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// trial is one job of a backlog. It has a folder and a worker of its own, as an attempt does.
type trial struct {
	*worker
	entry protocol.Trial
}

// trialEnd is how a trial has left its cards. result is nil if it was cut short with its machine's work, and is to go on later.
type trialEnd struct {
	protocol.Trial
	result     *event.Finished
	summary    metric.Summary
	progressed bool
}

func (e trialEnd) failed() bool {
	return !e.result.Succeeded() && e.result.Ending != event.Interrupted && e.result.Ending != event.Limited
}

// newTrial makes a trial's spec from that of the machine.
func newTrial(machine *worker, entry protocol.Trial, folder protocol.Folder) (*trial, error) {
	spec, terms, values := machine.spec, machine.spec.Trials, entry.Values
	spec.Trials, spec.Trial, spec.Origin, spec.Resume = nil, &entry, entry.Origin, entry.Resume
	spec.Dir, spec.Install, spec.Caches, spec.Data = protocol.TrialDir(spec.Dir, entry.Origin.RunID), "", nil, nil
	spec.Checkpoint, spec.Output, spec.DoneFile, spec.Metric = terms.Checkpoint, terms.Output, terms.DoneFile, terms.Goal.Metric
	spec.Command, spec.ResumeCommand, spec.Setup = values.Command(spec.Command), values.Command(spec.ResumeCommand), values.Line(spec.Setup)
	if spec.Script != "" { // its arguments are no shell line
		spec.Command = values.Command(append([]string{"script"}, machine.spec.Command...))[1:]
	}
	spec.Env = append(values.Variables(), "SNIPE_TRIAL="+values.String())
	for _, entry := range machine.spec.Env {
		spec.Env = append(spec.Env, values.Word(entry))
	}
	spec.Spent = bidding.Money{} // the machine's cost is no trial's
	spec.PerHour.Amount = spec.PerHour.Amount * bidding.Decimal(terms.GPUs) / bidding.Decimal(max(machine.cards.count(), 1))
	spec.Limits = protocol.Limits{IdleStop: terms.IdleStop}
	if terms.MaxTime > 0 {
		spec.Limits.Time = protocol.Allowance{Left: terms.MaxTime, Reason: msg.TimeLimit.With("duration", terms.MaxTime)}
	}
	a, err := newAttempt(machine.System, folder, spec, machine.log)
	if err != nil {
		return nil, err
	}
	t := &trial{newWorker(a), entry}
	t.limits = limits{own: spec.Limits.Deadline(a.Now()), outer: &machine.limits}
	return t, nil
}

// catchUp learns what earlier runners have done with the trial, and returns its result if it has one.
func (t *trial) catchUp() (result *event.Finished) {
	var exit *event.Finished
	for _, record := range t.folder.Records() {
		switch body := record.Event.Body.(type) {
		case *event.Verified:
			t.cards.devices = body.Devices
		case *event.Started:
			t.spec.Resume.Again, exit = true, nil
		case *event.Saving:
			exit = body.Result
		case *event.Finished:
			return body
		}
	}
	if exit == nil || exit.GoesOn() || t.readProgress() != nil {
		return nil
	}
	// The machine went off during the last save. The job is adopted as one that has ended, so that only the save is made again.
	if exit.Ending == event.Exited {
		t.noteProgress(jobProgress{Began: t.Now().Add(-exit.Seconds.Duration()), Status: &exit.ExitCode, StatusUnknown: exit.StatusUnknown})
	}
	if t.readProgress() != nil {
		return nil
	}
	t.events.Emit(exit)
	return exit
}

// runOn runs the trial. It returns nil if the end of ctx, which is that of the machine's work, has cut it short.
func (t *trial) runOn(life, ctx context.Context, s slot, copies *copies) (result *event.Finished) {
	t.cards.given, t.cards.devices = s.cards, s.devices
	t.events.Emit(&event.Verified{Reading: gpu.Reading{Cards: s.cards}, Devices: s.devices})
	t.Power = life // the trial ends with the machine's work, also when the run has given the machine up
	_ = t.serve(life, func(life, own context.Context) error {
		own, cut := context.WithCancelCause(own)
		defer cut(nil)
		defer context.AfterFunc(ctx, func() { cut(whyCut(ctx, copies.machine)) })()
		result = t.seeThrough(life, own, copies)
		return nil
	})
	return result
}

// whyCut returns the cause with which a trial is ended when its machine's work ends: errTimeLimit, so that the trial goes on later.
// After a signal it returns nil, because the machine may be about to go down.
func whyCut(ctx context.Context, machine *attempt) error {
	if machine.stopAsked() || limitOf(ctx) != nil || errors.Is(context.Cause(ctx), errTimeLimit) {
		return errTimeLimit
	}
	return nil
}

func (t *trial) seeThrough(life, ctx context.Context, copies *copies) *event.Finished {
	err := t.openStore()
	if err == nil && t.readProgress() == nil {
		err = copies.make(t.spec.Dir)
	}
	result := &event.Finished{Ending: event.NotStarted, ExitCode: msg.StatusFailed}
	if err == nil {
		result = t.work(life, ctx)
	} else {
		result.Problem = msg.From(err)
	}
	if life.Err() != nil {
		return nil
	}
	copies.original.Clear(t.spec.Dir)
	if result.GoesOn() {
		_ = os.Remove(t.folder.Path(progressFile)) // it is started again, and not adopted
		t.storeLog(life, false)
		t.events.Emit(&event.Saving{Result: result})
		return nil
	}
	t.storeEnd(life, result)
	t.events.Emit(result)
	return result
}

func (t *trial) end(result *event.Finished) trialEnd {
	return trialEnd{Trial: t.entry, result: result, summary: t.savedMetrics().Summary(), progressed: result != nil || t.stalls.progressed}
}

// copies makes the trials' folders. It keeps one ready, so that no card waits for a copy.
type copies struct {
	machine  *attempt
	original workspace.Original
	spareDir string
	// spare has the outcome of the copy to spareDir, when that is done and nobody has taken it.
	spare chan error
}

func newCopies(machine *attempt) *copies {
	spec, terms := &machine.spec, machine.spec.Trials
	declared := slices.DeleteFunc([]string{terms.Checkpoint, terms.Output, terms.DoneFile}, func(value string) bool { return value == "" })
	c := &copies{
		machine: machine, spareDir: protocol.TrialDir(spec.Dir, "next-"+filepath.Base(string(machine.folder))), spare: make(chan error, 1),
		original: workspace.Original{
			Dir: spec.Dir, Sent: terms.Sent, Data: slices.Concat(terms.Data, spec.Caches), Own: declared, IsOwn: protocol.Keeper(machine.Home, spec.Dir, spec.Dir, declared...),
		},
	}
	c.refill()
	return c
}

func (c *copies) refill() { go func() { c.spare <- c.original.CopyTo(c.spareDir) }() }

// make gives a trial its folder, in which an earlier attempt may have left its files.
func (c *copies) make(dir string) error {
	if protocol.Exists(dir) {
		return c.original.CopyTo(dir)
	}
	defer c.refill()
	if err := <-c.spare; err != nil {
		return err
	}
	return os.Rename(c.spareDir, dir)
}

func (c *copies) close() {
	<-c.spare
	_ = os.RemoveAll(c.spareDir) // it has only copies and links
}
