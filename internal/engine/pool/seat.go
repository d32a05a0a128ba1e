package pool

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// seat is a run's standing at one site. Seats work side by side, each used by one goroutine at a time.
// They write only their own claim, and read nothing of the controller's that changes meanwhile.
type seat struct {
	account.Site
	c    *controller
	link agent.Link
	// claim is the latest, or nil.
	claim *model.Claim
	// vetted is set once the site is known to be able to serve, and out once it is known not to be.
	vetted bool
	out    error
	// leaving is set while its claim is being withdrawn.
	leaving bool
	toldGo  bool
	rules   rules // of the contest under way
	// voids counts submissions in a row that left no job.
	voids int
	watch jobWatch
}

var (
	// errClaimOver means that the claim has ended, and another may be made.
	errClaimOver = errors.New("the claim is over")
	// errQueued means that the claim needs no more of this process.
	errQueued = errors.New("queued")
)

func (s *seat) open() bool { return s.claim != nil && s.claim.State != model.Over }

func (s *seat) save(state model.ClaimState, events ...event.Event) {
	if state != s.claim.State {
		s.claim.State, s.claim.Since = state, s.c.env.Now()
	}
	s.c.checkWrite(s.c.env.Ledger.SaveClaim(s.c.ID, *s.claim, events...))
	s.c.show(events...)
}

func (s *seat) connect(ctx context.Context) (err error) {
	if s.link == nil {
		s.link, err = s.c.env.Reach(ctx, s.Site, s.c.progress("snipe"))
	}
	return err
}

func (s *seat) disconnect() {
	if s.link != nil {
		_ = s.link.Close() // it may be broken already
		s.link = nil
	}
}

func (s *seat) client(link agent.Link) agent.Client {
	client := agent.Client{Link: link, Batch: s.IsCluster()}
	if s.IsCluster() {
		client.Beat = s.Poll()
	} else if s.Host == "" {
		client.Root = s.c.env.Ledger.Home()
	}
	if s.claim != nil {
		client.Folder = model.ClaimFolder(s.c.ID, s.claim.Number)
	}
	return client
}

// vet refuses a site that can never serve the job.
func (s *seat) vet(ctx context.Context) error {
	if err := s.connect(ctx); err != nil || s.vetted {
		return err
	}
	client, j := s.client(s.link), &s.c.Job
	var err error
	if s.IsCluster() {
		scheduler := s.Scheduler(client)
		batch := s.Batch(scheduler, j)
		batch.Name, batch.Log, batch.Command = "snipe-"+s.c.ID, "/dev/null", []string{"true"}
		if err = scheduler.Check(ctx, batch); errors.Is(err, provider.ErrRefused) {
			err = msg.ClusterRefused.With("detail", err)
		}
	} else {
		var survey lab.Survey
		if survey, err = client.Survey(ctx, gpu.Idleness{}); err == nil {
			err = survey.Check(j.Want())
		}
	}
	if err == nil {
		err = s.checkRoom(ctx, client)
	}
	s.vetted = err == nil
	return err
}

// rules are what a contest tells its seats.
type rules struct {
	// sole is set if no other place competes, so that the claim may be told to go at once.
	sole, detach bool
	// stopping is set if the run is to end, unless the claim turns out to have begun its job.
	stopping bool
	strikes  int
	// spec lacks what depends on the site.
	spec agent.Spec
}

func (r rules) overdue(now time.Time) bool {
	return !r.spec.Shared.Deadline.IsZero() && now.After(r.spec.Shared.Deadline)
}

// contend waits at the site until its agent has cards, and returns the event that says so, unread.
func (s *seat) contend(ctx context.Context, r rules) (agent.Update, error) {
	s.rules = r
	for pause, warned := time.Second, false; ; pause = min(2*pause, time.Minute) {
		began := time.Now()
		verified, err := s.try(ctx, r)
		if err == nil || ctx.Err() != nil || definite(err) || errors.Is(err, errClaimOver) || errors.Is(err, errQueued) || s.c.peeking || r.stopping {
			return verified, err
		}
		if s.disconnect(); time.Since(began) > 2*time.Minute {
			pause, warned = time.Second, false
		}
		if !warned {
			s.c.alarm(msg.SiteHiccup.With("place", s, "detail", err))
			warned = true
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return verified, err
		}
	}
}

func (s *seat) try(ctx context.Context, r rules) (agent.Update, error) {
	if err := s.connect(ctx); err != nil {
		return agent.Update{}, err
	}
	if !s.open() {
		if err := s.vet(ctx); err != nil {
			return agent.Update{}, err
		}
		// Files are sent once: a later attempt must not pick up the user's edits since.
		sent := s.claim != nil && s.claim.Sent
		s.claim, s.watch = &model.Claim{Number: int(s.c.claimCount.Add(1)), Account: s.Account, Host: s.Host, Sent: sent}, jobWatch{}
		s.save(model.Preparing)
	}
	if err := s.enqueue(ctx, r.spec); err != nil {
		return agent.Update{}, err
	}
	if client := s.client(s.link); r.sole && !s.claim.Go {
		if err := s.sendFiles(ctx); err != nil {
			return agent.Update{}, err
		}
		if err := s.letGo(ctx, client); err != nil {
			return agent.Update{}, err
		}
	}
	if r.sole && r.detach && !r.stopping {
		return agent.Update{}, errQueued
	}
	return s.awaitCards(ctx)
}

// letGo lets the claim run the job. That is written down first: while it may have happened, no other place is tried.
func (s *seat) letGo(ctx context.Context, client agent.Client) error {
	s.claim.Go = true
	if err := s.c.env.Ledger.SaveClaim(s.c.ID, *s.claim); err != nil {
		s.claim.Go = false
		return msg.LedgerWriteFailed.With("detail", err)
	}
	s.toldGo = false
	return s.repeatGo(ctx, client)
}

// repeatGo makes sure that a go which is written down has arrived.
func (s *seat) repeatGo(ctx context.Context, client agent.Client) error {
	if !s.claim.Go || s.toldGo || s.c.peeking {
		return nil
	}
	err := client.Ask(ctx, agent.Go)
	s.toldGo = err == nil
	return err
}

// enqueue takes the claim as far as the queue. Every part of it may be repeated.
func (s *seat) enqueue(ctx context.Context, spec agent.Spec) error {
	client := s.client(s.link)
	switch s.claim.State {
	case model.Queued:
		return s.repeatGo(ctx, client)
	case model.Submitting:
		return s.settle(ctx)
	}
	facts, err := client.Hello(ctx, s.Config.Dir)
	if err != nil {
		return err
	}
	spec = s.fit(spec, facts)
	if s.claim.Dir = spec.Dir; s.IsCluster() {
		return s.submit(ctx, spec)
	}
	if err := client.Start(ctx, spec); err != nil {
		return err
	}
	s.save(model.Queued)
	return nil
}

// fit completes a spec for this site.
func (s *seat) fit(spec agent.Spec, facts agent.Facts) agent.Spec {
	j, shared := &s.c.Job, *spec.Shared
	shared.Account, shared.Inherit = s.Account, s.Host == ""
	spec.Shared, spec.Instance, spec.Dir = &shared, cmp.Or(s.Host, facts.Hostname), s.c.jobDir(facts)
	if s.Host == "" {
		spec.Dir = cmp.Or(j.Workdir, j.Cwd)
	} else {
		spec.LogDir = facts.LogDir()
	}
	return spec
}

func (s *seat) sendFiles(ctx context.Context) error {
	if s.claim.Sent {
		return nil
	}
	err := s.c.sendFiles(ctx, s.claim.Dir, s.Host == "", nil, func(do func(agent.Client) error) error { return do(s.client(s.link)) })
	if s.claim.Sent = err == nil; err == nil {
		s.save(s.claim.State)
	}
	return err
}

// awaitCards follows the claim's agent.
func (s *seat) awaitCards(ctx context.Context) (verified agent.Update, err error) {
	client := s.client(s.link)
	// The log is for the attempt to read.
	err = s.c.listen(ctx, client, func() agent.Offsets { return agent.Offsets{Log: agent.NoLog, Events: s.claim.EventsRead} }, func(update agent.Update) (bool, error) {
		switch {
		case update.Gone:
			return true, s.lapse(ctx, update, nil)
		case update.Quiet() && s.rules.stopping:
			return true, errCaughtUp
		case update.Quiet() && s.rules.overdue(s.c.env.Now()) && !s.c.peeking:
			return true, msg.TimedOut.With()
		case update.Quiet():
			return false, s.whilePending(ctx, client, update)
		case update.Event == nil:
			return false, nil
		}
		if _, ok := update.Event.Body.(*event.Verified); ok {
			verified = update
			return true, nil
		}
		s.claim.EventsRead = update.Next.Events
		if rejected, ok := update.Event.Body.(*event.Rejected); ok {
			return true, s.lapse(ctx, update, rejected.Reason)
		}
		update.Event.Attempt = 0
		s.save(s.claim.State, *update.Event)
		return false, nil
	})
	return verified, err
}

// lapse closes a claim whose agent has ended without cards, and says whether another is worth making.
func (s *seat) lapse(ctx context.Context, last agent.Update, reason *msg.Message) error {
	if err := s.withdraw(ctx); err != nil {
		return err
	}
	switch {
	case reason != nil && !msg.ControllerGone.Is(reason):
		return reason
	case reason == nil && last.LastWords != "":
		return msg.AgentDied.With("detail", last.LastWords)
	}
	return errClaimOver
}

// withdraw ends the claim. From the first call that succeeds, it cannot begin a job.
func (s *seat) withdraw(ctx context.Context) error {
	if !s.open() {
		return nil
	}
	if s.c.peeking { // its agent has ended, or was never told to go and gives up by itself
		s.save(model.Over)
		return nil
	}
	if err := s.connect(ctx); err != nil {
		return err
	}
	client := s.client(s.link)
	if err := client.Ask(ctx, agent.Stop); err != nil {
		return err
	}
	if s.IsCluster() && s.claim.State != model.Preparing {
		if err := s.cancel(ctx, s.Scheduler(client)); err != nil {
			return err
		}
	}
	s.save(model.Over)
	return nil
}
