package pool

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/queue"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/model/params"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Each of a sweep's machines is held by a run of its own, a holder, whose job is to work through a backlog of trials.
// It has the usual life cycle, but never gets a second machine: the sweep starts another holder instead.

// Workload is what happens beside a run's own job. A sweep's hands out trials and follows them.
type Workload interface {
	// Seek returns the context of a step towards a machine. It ends early if that is no longer needed. paid is set if one may bill already.
	Seek(ctx context.Context, paid bool) (context.Context, context.CancelFunc)
	// Attend is called beside an agent that has been told to go, and returns when the context ends.
	Attend(ctx context.Context, post Post, client agent.Client)
	// Settle is called once that agent's work has ended, while its machine is still on.
	Settle(ctx context.Context, post Post, host attempt.Host)
}

// singleJob is the workload of any other run.
type singleJob struct{}

func (singleJob) Seek(ctx context.Context, _ bool) (context.Context, context.CancelFunc) {
	return ctx, func() {}
}
func (singleJob) Attend(context.Context, Post, agent.Client) {}
func (singleJob) Settle(context.Context, Post, attempt.Host) {}

// Post is where a holder's trials run.
type Post struct {
	Holder string
	// Folder is the agent's, and Dir the job's.
	Folder, Dir string
	// Lease is a copy. If Queued is set, it only describes a ticket that is waiting for its cards.
	Lease         model.Lease
	Queued        bool
	StoreOutlives bool
}

// PostOf reports false for a holder that has never been told to go.
func PostOf(holder *model.State) (Post, bool) {
	if a := holder.LastAttempt(func(a *model.Attempt, l *model.Lease) bool { return a.Go || !l.Rented() && a.State != model.Cancelled }); a != nil {
		return Post{Holder: holder.ID, Folder: holder.Folder(a), Dir: a.Dir, Lease: *holder.LeaseOf(a), StoreOutlives: a.StoreOutlives}, true
	}
	if at := slices.IndexFunc(holder.Pool.Tickets, func(t model.Ticket) bool { return t.Go }); at >= 0 {
		return queuedPost(holder, holder.Pool.Tickets[at]), true
	}
	return Post{}, false
}

func queuedPost(holder *model.State, ticket model.Ticket) Post {
	rental := model.Rental{Instance: cmp.Or(ticket.Host, ticket.Account), Host: ticket.Host, GPUs: holder.Job.Cards()}
	return Post{
		Holder: holder.ID, Folder: model.TicketFolder(holder.Pool.ID, ticket.Number), Dir: ticket.Dir, Queued: true,
		Lease: model.Lease{Account: ticket.Account, Ticket: ticket.Number, Ownership: model.Shared, Rental: rental},
	}
}

// attend runs the workload beside the caller, until stop is called.
func (s *session) attend(ctx context.Context, post Post, client agent.Client) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var attending sync.WaitGroup
	attending.Go(func() { s.workload.Attend(ctx, post, client) })
	return func() {
		cancel()
		attending.Wait()
	}
}

// whileNeeded wraps a step that gets a machine, so that it stops the run once the workload no longer needs one.
func (s *supervisor) whileNeeded(next stepFunc) stepFunc {
	run := s.run
	if run.Outcome != nil || run.StopRequested || run.Live() != nil && !run.BeforeJob() {
		return next
	}
	return func(ctx context.Context) error {
		seeking, done := s.workload.Seek(ctx, run.Pool.MayBill() || run.Live() != nil)
		defer done()
		if err := next(seeking); seeking.Err() == nil || ctx.Err() != nil || step.Detaches(err) {
			return err
		}
		return errStopRequested
	}
}

// hasHadItsMachine reports whether the run is a sweep's holder that was told to go on a machine or a ticket before.
// A holder never gets a second one.
func (s *supervisor) hasHadItsMachine() bool {
	wasToldToGo := slices.ContainsFunc(s.run.Attempts, func(a *model.Attempt) bool { return a.Go }) ||
		slices.ContainsFunc(s.places.All, func(p *queue.Place) bool { return p.Ticket != nil && p.Ticket.Go })
	return s.run.Job.Trials != nil && wasToldToGo && s.places.Committed() == nil
}

func (s *supervisor) retireHolder(context.Context) error {
	s.log.Conclude(model.Outcome{Status: msg.StatusFailed, Reason: msg.HolderEnded.With()})
	s.log.Commit()
	return nil
}

// PrepareSweep runs preflight for a sweep's job, as that of its first trial, and says what is going to happen.
// It returns a sweep that is not in the ledger yet. A dry run also shows what would be taken.
func PrepareSweep(ctx context.Context, env *engine.Env, j job.Job, first params.Values, dryRun bool) (sweep *model.Sweep, err error) {
	trial := j.Clone()
	trial.Name, trial.Fresh, trial.Command = "", true, first.Command(j.Command) // the sweep itself decides what its name carries on
	err = afterPreflight(ctx, env, opening{asked: trial, dryRun: dryRun}, func(ctx context.Context, p preflight) error {
		run := p.run
		run.Name, run.Job.Name, run.Job.Command = j.Name, j.Name, j.Command
		if run.PowerOff != "" && len(run.Pool.Markets) > 0 {
			return msg.SweepPowersOff.With("command", run.PowerOff)
		}
		trials := job.Trials{
			GPUs: j.Sweep.TrialGPUs, Checkpoint: j.Checkpoint, Output: j.Output, DoneFile: j.DoneFile, MaxTime: j.MaxTime, IdleStop: j.IdleStop, Goal: j.Sweep.Goal(),
		}
		trials.Sent, trials.Data = p.work.Uploads.Layout()
		run.Job.MaxTime, run.Job.IdleStop = 0, 0
		sweep = &model.Sweep{ID: run.ID, Name: j.Name, Created: env.Now(), Run: run.Run, Pool: run.Pool, Trials: trials}
		if dryRun {
			return p.accounts.Explain(p.interruptible(ctx, p.survey))
		}
		announcer{p.supervisor}.announce()
		return nil
	})
	return sweep, err
}

// AddHolder puts a new holder in the ledger, and returns its id.
func AddHolder(env *engine.Env, sweep *model.Sweep) (string, error) {
	id, err := newRunID(env)
	if err != nil {
		return "", err
	}
	holder := &model.State{Run: sweep.Run, Pool: sweep.Pool}
	holder.ID, holder.Pool.ID, holder.Created, holder.Job = id, id, env.Now(), sweep.Run.Job.ForHolder(sweep.Ref(), sweep.Trials)
	return id, enter(env.Ledger, holder)
}

// DriveHolder takes a holder up, and returns it as it has been left. mayReuse is asked before one of the sweep's stopped machines is tried.
func DriveHolder(ctx context.Context, env *engine.Env, id string, workload Workload, mayReuse func(*model.Lease) bool) (*model.State, error) {
	lock, err := AwaitLock(ctx, env, id) // `snipe status` may have it for as long as it takes to ask the market
	if err != nil {
		return nil, err
	}
	s, leave, err := superviseUnder(lock, env, id)
	if err != nil {
		return nil, err
	}
	defer leave()
	if !s.run.Closed.IsZero() {
		return s.run, nil
	}
	if err := s.checkAccount(ctx); err != nil {
		return s.run, err
	}
	s.workload, s.hunter.Unattended, s.hunter.Others = workload, true, s.leasesOfSweep
	if s.run.Pool.Order == nil {
		s.hunter.Preferred = namesakes{s.session}.reusable(mayReuse)
	} else {
		s.hunter.Orders().ReportDoubts()
	}
	s.drive(ctx)
	for _, p := range s.places.All { // the places keep the tickets while the run is driven
		if p.Ticket != nil {
			s.run.Pool.Tickets = slices.Insert(s.run.Pool.Tickets, 0, *p.Ticket)
		}
	}
	return s.run, nil
}

// leasesOfSweep returns those of the run's sweep that have ended lately, or not at all. A host that was bad earlier may have recovered.
func (s *session) leasesOfSweep() (all []*model.Lease) {
	const lately = 30 * time.Minute
	runs, _ := s.env.Ledger.Sweeps().Runs(s.run.Job.InSweep.ID) // without them, a bad machine is found out again
	for _, run := range runs {
		all = append(all, run.Pool.Leases...)
	}
	return slices.DeleteFunc(all, func(l *model.Lease) bool { return !l.Ended.IsZero() && s.env.Now().Sub(l.Ended) > lately })
}

// Visit calls do with a connection to a holder's post, if that can be had without starting a machine.
func Visit(ctx context.Context, env *engine.Env, post Post, do func(agent.Client) error) error {
	s, err := loadSession(env, post.Holder)
	if err != nil {
		return err
	}
	defer s.close()
	l := &post.Lease
	if l.Rented() && (l.State == model.Closed || l.Off()) || !l.Rented() && s.places.Of(l) == nil {
		return step.MachineOff{}
	}
	client, err := fetcher{session: s}.connect(ctx, l)
	if err != nil {
		return err
	}
	defer client.Link.Close()
	client.Folder = post.Folder
	return do(client)
}

// Revisit starts a holder's stopped machine as `snipe fetch` does, has the workload settle there, and stops it again.
func Revisit(ctx context.Context, env *engine.Env, holder *model.State, post Post, workload Workload) error {
	own, l := &holder.Job, post.Lease
	trip := job.Job{Fetches: holder.ID, InSweep: own.InSweep, Caller: job.Caller{Name: own.Caller.Name}, RemoteDir: post.Dir, Request: job.Request{
		On: []string{l.Account}, Instances: []string{l.Instance}, Spot: l.Spot(), Timeout: time.Hour, MaxPrice: own.MaxPrice, Tariff: own.Tariff,
	}}
	return afterPreflight(ctx, env, opening{asked: trip, configPath: holder.Pool.Config}, func(ctx context.Context, p preflight) error {
		p.workload = workload
		if _, err := p.launch(ctx); err != nil || !p.run.StopRequested {
			return err
		}
		return msg.Interrupted.With()
	})
}
