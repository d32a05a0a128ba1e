package queue

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/provider"
)

// maxEarlyKills is how often in a row a job may be killed early, for no reason that the scheduler gives. Someone may mean it.
const maxEarlyKills = 3

// EarlyKills counts a run's latest attempts in a row that were killed soon after they began.
func EarlyKills(run *model.State) (n int) {
	const early = 10 * time.Minute
	for _, a := range slices.Backward(run.Attempts) {
		l := run.LeaseOf(a)
		if a.Result != nil && a.Result.Ending != event.Terminated || l.Ended.Sub(l.Began) > early {
			break
		}
		n++
	}
	return n
}

// Stalls returns [event.Finished.Stalls] of the latest attempt that reached a time limit.
func Stalls(run *model.State) int {
	for _, a := range slices.Backward(run.Attempts) {
		if a.Result != nil && a.Result.Ending == event.TimeLimit {
			return a.Result.Stalls
		}
	}
	return 0
}

// JobLeft is a batch job that no longer runs, although its agent did not report an end.
type JobLeft struct {
	Job    provider.Job
	Output string
}

func (JobLeft) Error() string { return "the batch job no longer runs" }

// cluster is a place where the ticket is a batch job.
type cluster struct {
	*Place
	seen jobSeen
	// voids counts the submissions in a row that left no job.
	voids int
}

// forgotten stands for a job that the scheduler no longer knows.
var forgotten = provider.Job{State: provider.JobEnded, Status: "?"}

// jobSeen is what the scheduler last said of the ticket's job.
type jobSeen struct {
	asked time.Time
	job   provider.Job
	// steady is set if it said the same state the time before. The agent's events are read in between, so none is missed.
	steady bool
	polls  int
	// doubt is the error of a submission that had no clear answer.
	doubt error
}

func (c *cluster) reset() { c.seen = jobSeen{} }

func (c *cluster) jobName() string { return "snipe-" + model.TicketFolder(c.poolID, c.Ticket.Number) }

func (c *cluster) validate(ctx context.Context) error {
	scheduler := c.Scheduler(c.client())
	batch := c.work.Batch(c.SharedAccount, scheduler)
	batch.Name, batch.Log, batch.Command = "snipe-"+c.poolID, "/dev/null", []string{"true"}
	return explainRefusal(scheduler.Check(ctx, batch))
}

func explainRefusal(err error) error {
	if errors.Is(err, provider.ErrRefused) {
		return msg.ClusterRefused.With("detail", err)
	}
	return err
}

// enqueue sends the files before it submits, so that no allocated card waits for an upload.
func (c *cluster) enqueue(ctx context.Context, spec protocol.Spec) error {
	if c.Ticket.State == model.TicketSubmitting {
		return c.reconcile(ctx)
	}
	spec, err := c.fit(ctx, spec)
	if err != nil {
		return err
	}
	scheduler := c.Scheduler(c.client())
	batch := c.work.Batch(c.SharedAccount, scheduler)
	given, err := preview(ctx, scheduler, batch)
	if err != nil {
		return explainRefusal(err)
	}
	batch.Warning = warningBefore(given.Time)
	spec.Shared.Batch = &protocol.Batch{Hooks: protocol.Hooks(scheduler.Hooks(batch)), Nodes: batch.Nodes, Time: given.Time, Warning: batch.Warning}
	want, cards := &spec.Shared.Want, cmp.Or(given.GPUs, spec.Shared.Want.Min)
	want.Min, want.Max, want.Types, spec.Shared.MaxPolls = cards, cards, nil, 0
	staged, err := c.client().Stage(ctx, spec)
	if err != nil {
		return err
	}
	if err := c.sendFiles(ctx); err != nil {
		return err
	}
	batch.Name, batch.Log, batch.Command = c.jobName(), staged.Log, staged.Command
	return c.submit(ctx, scheduler, batch)
}

// preview returns what a batch will be given, as far as its scheduler can tell.
func preview(ctx context.Context, scheduler provider.Scheduler, batch provider.Batch) (provider.Allocation, error) {
	if previewer, ok := scheduler.(provider.Previewer); ok {
		return previewer.Preview(ctx, batch)
	}
	return provider.Allocation{Time: batch.Time, GPUs: batch.GPUs}, nil
}

// warningBefore returns how long before its time limit a job is told to save. A limit of 0 is not known.
func warningBefore(limit time.Duration) time.Duration {
	const usual = 4 * time.Minute
	return min(usual, cmp.Or(limit/4, usual))
}

// findJob asks the scheduler about the ticket's job, whose id is not known after a submission without an answer.
func (c *cluster) findJob(ctx context.Context, scheduler provider.Scheduler) (provider.Job, error) {
	if finder, ok := scheduler.(provider.Finder); ok && c.Ticket.Job == "" {
		batch := c.work.Batch(c.SharedAccount, scheduler)
		batch.Name = c.jobName()
		return finder.Find(ctx, batch)
	}
	return scheduler.Job(ctx, c.Ticket.Job, c.jobName())
}

func (c *cluster) submit(ctx context.Context, scheduler provider.Scheduler, batch provider.Batch) (err error) {
	c.Ticket.State, c.Ticket.Since = model.TicketSubmitting, c.env.Now()
	if err := c.env.Ledger.SaveTicket(c.poolID, *c.Ticket); err != nil {
		c.Ticket.State = model.TicketPreparing
		return ledger.WriteFailure(err)
	}
	c.Ticket.Job, err = scheduler.Submit(ctx, batch)
	switch {
	case err == nil:
		c.queued()
		return nil
	case provider.Undone(err):
		c.save(model.TicketPreparing)
		return explainRefusal(err)
	}
	c.seen.doubt = err
	if ctx.Err() == nil {
		c.log.AppendWarning(msg.SubmissionUnanswered.With("place", c.Place, "detail", err))
	}
	return c.reconcile(ctx)
}

func (c *cluster) queued() {
	c.voids = 0
	c.save(model.TicketQueued)
	c.log.AppendNotice(msg.Submitted.With("place", c.Place, "job", c.Ticket.Job))
}

// reconcile looks for a job whose submission had no answer. Should it turn up even later,
// it finds its ticket withdrawn, and ends at once.
func (c *cluster) reconcile(ctx context.Context) error {
	const maxWait = 2 * time.Minute
	if c.Ticket.Void {
		return c.giveUpSubmission(ctx)
	}
	for {
		asked := c.env.Now()
		job, err := c.findJob(ctx, c.Scheduler(c.client()))
		switch {
		case err == nil:
			c.Ticket.Job = job.ID
			c.queued()
			return nil
		case !errors.Is(err, provider.ErrNotFound):
			return err
		case asked.Sub(c.Ticket.Since) > min(12*c.Poll(), maxWait):
			return c.giveUpSubmission(ctx)
		}
		if err := clock.Sleep(ctx, c.Poll()); err != nil {
			return err
		}
	}
}

func (c *cluster) giveUpSubmission(ctx context.Context) error {
	const maxVoids = 3
	c.Ticket.Void = true // record this first, because the withdrawal may be cut short
	c.save(model.TicketSubmitting)
	if err := c.withdraw(ctx); err != nil {
		return err
	}
	c.voids++
	if c.voids >= maxVoids {
		return msg.SubmissionsLost.With("count", c.voids, "detail", c.seen.doubt)
	}
	return ErrTicketOver
}

// ask asks the scheduler about the job if a poll is due, and reports whether there is a new answer.
// A read-only refresh always asks, because it cannot wait. A failed query changes nothing.
func (c *cluster) ask(ctx context.Context, client agent.Client) bool {
	if !c.env.IsReadOnly() && time.Since(c.seen.asked) < c.Poll()*9/10 {
		return false
	}
	c.seen.asked = time.Now()
	job, err := c.findJob(ctx, c.Scheduler(client))
	if errors.Is(err, provider.ErrNotFound) { // schedulers soon forget
		job = forgotten
	} else if err != nil {
		return false
	}
	c.seen.job, c.seen.steady = job, job.State == c.seen.job.State
	return true
}

func (c *cluster) whileQueued(ctx context.Context, update protocol.Update, r Rules) error {
	before := c.seen.job
	if !c.ask(ctx, c.client()) {
		return nil
	}
	job := c.seen.job
	if job.State == provider.JobPending {
		if job != before {
			c.log.Append(&event.Waiting{Account: c.Account, Host: c.Host, Need: c.work.Want(c.SharedAccount).Min, Job: job.ID, Reason: job.Reason})
		}
		c.seen.polls++
		if r.MaxPolls > 0 && c.seen.polls >= r.MaxPolls {
			return msg.OutOfRetries.With("looks", c.seen.polls)
		}
	}
	switch {
	case job.Hopeless:
		return lapsed{msg.NeverStarts.With("job", job.ID, "reason", job.Reason), true}
	case job.State.Over() && c.seen.steady:
		return lapsed{reason: c.whyOver(job, update.CrashOutput, r.EarlyKills)}
	}
	return nil
}

// whyOver returns [ErrTicketOver] if a job that has ended without cards is worth submitting again.
func (c *cluster) whyOver(job provider.Job, output string, earlyKills int) error {
	// An agent that ended well without having had cards waited for idle ones until its time was up.
	waitedInVain := job.State == provider.JobEnded && c.Ticket.EventsRead > 0
	switch {
	case job.State == provider.JobCancelled:
		return msg.JobCancelled.With("job", c.Ticket.Job)
	case job.State != provider.JobEvicted && earlyKills >= maxEarlyKills:
		return msg.KilledAgainAndAgain.With("job", c.Ticket.Job, "count", earlyKills)
	case job.State == provider.JobEvicted || c.Ticket.Won || waitedInVain:
		c.log.AppendNotice(msg.JobGone.With("job", c.Ticket.Job, "status", strings.TrimSpace(job.Status+" "+output)))
		return ErrTicketOver
	case job == forgotten:
		return msg.BatchJobForgotten.With("job", c.Ticket.Job, "output", output)
	}
	return msg.BatchJobFailed.With("job", c.Ticket.Job, "status", job.Status+" "+job.Reason, "output", output)
}

func (c *cluster) whileRunning(ctx context.Context, client agent.Client, update protocol.Update) error {
	if update.Quiet() && c.ask(ctx, client) && c.seen.steady && c.seen.job.State != provider.JobRunning {
		return JobLeft{c.seen.job, update.CrashOutput}
	}
	return nil
}

// cancel returns once the scheduler no longer has the job pending or running.
func (c *cluster) cancel(ctx context.Context) error {
	const tries = 8
	if c.Ticket.State == model.TicketPreparing {
		return nil
	}
	// A job whose agent has just finished is about to end by itself. Wait a little, so that the scheduler does not record it as cancelled.
	graceTries := 0
	if c.Ticket.Won {
		graceTries = 3
	}
	scheduler := c.Scheduler(c.client())
	for try := range tries {
		job, err := c.findJob(ctx, scheduler)
		switch {
		case errors.Is(err, provider.ErrNotFound), err == nil && job.State.Over():
			return nil
		case err == nil && (try >= graceTries || job.State == provider.JobPending):
			err = scheduler.Cancel(ctx, job.ID)
		}
		if err != nil {
			return err
		}
		if err := clock.Sleep(ctx, 100*time.Millisecond<<try); err != nil {
			return err
		}
	}
	return msg.NotCancelled.With("job", c.Ticket.Job)
}
