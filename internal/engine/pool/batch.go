package pool

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// This file is a seat at a cluster, where the claim is a batch job.

// mostStrikes is how often in a row a job may be killed early, for no reason that the scheduler gives. Someone may mean it.
const mostStrikes = 3

// strikes counts the latest attempts that were killed early.
func strikes(attempts []model.Attempt) (n int) {
	const early = 10 * time.Minute
	for _, a := range slices.Backward(attempts) {
		if a.Result != nil && a.Result.Ending != event.Terminated || a.Ended.Sub(a.Began) > early {
			break
		}
		n++
	}
	return n
}

func (s *seat) jobName() string { return "snipe-" + model.ClaimFolder(s.c.ID, s.claim.Number) }

// submit stages the files first, so that no allocated card waits for an upload.
func (s *seat) submit(ctx context.Context, spec agent.Spec) error {
	client := s.client(s.link)
	scheduler := s.Scheduler(client)
	batch := s.Batch(scheduler, &s.c.Job)
	spec.Shared.Batch = &agent.Batch{Hooks: agent.Hooks(scheduler.Hooks(batch)), Nodes: batch.Nodes, Time: batch.Time, Warning: batch.Warning}
	spec.Shared.Want.Max, spec.Shared.Want.Types, spec.Shared.MaxLooks = spec.Shared.Want.Min, nil, 0
	staged, err := client.Stage(ctx, spec)
	if err == nil {
		err = s.sendFiles(ctx)
	}
	if err != nil {
		return err
	}

	s.claim.State, s.claim.Since = model.Submitting, s.c.env.Now()
	if err := s.c.env.Ledger.SaveClaim(s.c.ID, *s.claim); err != nil {
		s.claim.State = model.Preparing
		return msg.LedgerWriteFailed.With("detail", err)
	}
	batch.Name, batch.Log, batch.Command = s.jobName(), staged.Log, staged.Command
	switch s.claim.Job, err = scheduler.Submit(ctx, batch); {
	case err == nil:
		s.queued()
		return nil
	case !provider.Undone(err):
		if s.watch.doubt = err; ctx.Err() == nil {
			s.c.alarm(msg.SubmissionUnanswered.With("place", s, "detail", err))
		}
		return s.settle(ctx)
	}
	if s.save(model.Preparing); errors.Is(err, provider.ErrRefused) {
		return msg.ClusterRefused.With("detail", err)
	}
	return err
}

func (s *seat) queued() {
	s.save(model.Queued)
	s.c.aside(msg.Submitted.With("place", s, "job", s.claim.Job))
}

// settle looks for a job whose submission had no answer. Should it turn up even later,
// it finds its claim withdrawn, and ends at once.
func (s *seat) settle(ctx context.Context) error {
	for {
		asked := s.c.env.Now()
		job, err := s.Scheduler(s.client(s.link)).Job(ctx, "", s.jobName())
		switch {
		case err == nil:
			s.claim.Job, s.voids = job.ID, 0
			s.queued()
			return nil
		case !errors.Is(err, provider.ErrNotFound):
			return err
		case asked.Sub(s.claim.Since) > min(12*s.Poll(), settleTime):
			const mostVoids = 3
			if err := s.withdraw(ctx); err != nil {
				return err
			}
			if s.voids++; s.voids >= mostVoids {
				return msg.ClusterRefused.With("detail", s.watch.doubt)
			}
			return errClaimOver
		}
		if err := clock.Sleep(ctx, s.Poll()); err != nil {
			return err
		}
	}
}

// jobWatch is what a seat last learned from its scheduler.
type jobWatch struct {
	asked time.Time
	job   provider.Job
	// steady is set if the answer before had the same state. Events are read between the two,
	// so the agent has then said all that it said before that state.
	steady bool
	looks  int
	doubt  error
}

// askScheduler refreshes the watch if that is due, and reports whether it did. A failed query tells nothing.
func (s *seat) askScheduler(ctx context.Context, client agent.Client) bool {
	if !s.IsCluster() || !s.c.peeking && time.Since(s.watch.asked) < s.Poll()*9/10 {
		return false
	}
	s.watch.asked = time.Now()
	job, err := s.Scheduler(client).Job(ctx, s.claim.Job, s.jobName())
	if errors.Is(err, provider.ErrNotFound) { // schedulers soon forget
		job = provider.Job{State: provider.JobEnded, Status: "?"}
	} else if err != nil {
		return false
	}
	s.watch.job, s.watch.steady = job, job.State == s.watch.job.State
	return true
}

// whilePending is called when a claim's agent has nothing new to say.
func (s *seat) whilePending(ctx context.Context, client agent.Client, update agent.Update) error {
	before := s.watch.job
	if !s.askScheduler(ctx, client) {
		return nil
	}
	job := s.watch.job
	if job.State == provider.JobPending {
		if job != before {
			s.c.append(&event.Waiting{Account: s.Account, Host: s.Host, Need: s.c.Job.Cards(), Job: job.ID, Reason: job.Reason})
		}
		if s.watch.looks++; s.rules.spec.Shared.MaxLooks > 0 && s.watch.looks >= s.rules.spec.Shared.MaxLooks {
			return msg.OutOfRetries.With("looks", s.watch.looks)
		}
	}
	if !job.Hopeless && (!job.State.Over() || !s.watch.steady) {
		return nil
	}

	if job.Hopeless && s.c.peeking { // it has to be cancelled
		return errCaughtUp
	}
	if err := s.withdraw(ctx); err != nil {
		return err
	}
	switch {
	case job.Hopeless:
		return msg.NeverStarts.With("job", job.ID, "reason", job.Reason)
	case job.State == provider.JobCancelled:
		return msg.JobCancelled.With("job", s.claim.Job)
	case job.State != provider.JobEvicted && s.rules.strikes >= mostStrikes:
		return msg.KilledAgainAndAgain.With("job", s.claim.Job, "count", s.rules.strikes)
	// An agent that ended well without having had cards waited for idle ones until its time was up.
	case job.State == provider.JobEvicted || s.claim.Won || job.State == provider.JobEnded && s.claim.EventsRead > 0:
		s.c.aside(msg.JobGone.With("job", s.claim.Job, "status", strings.TrimSpace(job.Status+" "+update.LastWords)))
		return errClaimOver
	}
	return msg.BatchJobFailed.With("job", s.claim.Job, "status", job.Status+" "+job.Reason, "output", update.LastWords)
}

// cancel returns once the scheduler no longer has the job pending or running.
func (s *seat) cancel(ctx context.Context, scheduler provider.Scheduler) error {
	const tries = 8
	// A job whose agent has just finished is about to end by itself, with a truer record.
	spare := 0
	if s.claim.Won {
		spare = 3
	}
	for try := range tries {
		job, err := scheduler.Job(ctx, s.claim.Job, s.jobName())
		switch {
		case errors.Is(err, provider.ErrNotFound), err == nil && job.State.Over():
			return nil
		case err == nil && (try >= spare || job.State == provider.JobPending):
			err = scheduler.Cancel(ctx, job.ID)
		}
		if err != nil {
			return err
		}
		if err := clock.Sleep(ctx, 100*time.Millisecond<<try); err != nil {
			return err
		}
	}
	return msg.NotCancelled.With("job", s.claim.Job)
}

// jobLeft is a batch job that no longer runs, although its agent did not report an end.
type jobLeft struct {
	job    provider.Job
	output string
}

func (jobLeft) Error() string { return "the batch job no longer runs" }

// vanished ends an attempt at a site whose agent is gone. A batch job that was not itself to blame goes on.
func (c *controller) vanished(cause error) {
	left, batch := errors.AsType[jobLeft](cause)
	s := c.seatOf(c.Live())
	switch a := c.Live(); {
	case a.Exit != nil:
		c.acceptExit()
	case !batch:
		c.fail(atSite(s, cause))
	case left.job.State == provider.JobCancelled:
		c.fail(msg.JobCancelled.With("job", s.claim.Job))
	case left.job.State == provider.JobFailed:
		c.fail(msg.BatchJobFailed.With("job", s.claim.Job, "status", left.job.Status, "output", left.output))
	default:
		c.emit(&event.Lost{Message: msg.JobEvicted.With("job", s.claim.Job, "status", left.job.Status)})
		c.closeShared()
	}
}
