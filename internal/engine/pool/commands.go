package pool

import (
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// StartWith sees a new run through with the accounts of that configuration file, and returns its exit status.
// An error means that the run never began. Later trouble is in the events and the status.
// If the job's named machine is off, the error is a [msg.MachineIsOff].
func StartWith(ctx context.Context, env *engine.Env, j job.Job, configPath string) (status int, err error) {
	err = afterPreflight(ctx, env, opening{asked: j, configPath: configPath}, func(ctx context.Context, p preflight) error {
		if err := (setupTest{p.session}).perform(ctx); err != nil {
			return err
		}
		status, err = p.launch(ctx)
		return err
	})
	return status, err
}

// DryRun runs preflight, polls, and shows what would be taken.
func DryRun(ctx context.Context, env *engine.Env, j job.Job) (int, error) {
	return 0, afterPreflight(ctx, env, opening{asked: j, dryRun: true}, func(ctx context.Context, p preflight) error {
		if p.warm != nil {
			p.log.Notice(msg.WouldUseWarm.With("instance", p.warm.holder.Live().Instance, "run", p.warm.holder.Name))
			return nil
		}
		p.steering.announce()
		return p.accounts.Explain(p.interruptible(ctx, p.survey))
	})
}

// Check runs preflight alone.
func Check(ctx context.Context, env *engine.Env, j job.Job) error {
	return afterPreflight(ctx, env, opening{asked: j, dryRun: true}, func(context.Context, preflight) error { return nil })
}

// opening is what a new run is opened with.
type opening struct {
	asked      job.Job
	configPath string
	dryRun     bool
	// named is the named machine that the run goes to, if that exists.
	named *Named
	// cheapMode is set if the machine is wanted without a GPU, now or once it has been rented.
	cheapMode bool
}

// afterPreflight opens a new run, and calls then if it passes preflight.
func afterPreflight(ctx context.Context, env *engine.Env, o opening, then func(context.Context, preflight) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := o.findMachine(ctx, env); err != nil {
		return err
	}
	opened, err := newSession(env, o.asked, o.configPath)
	if err != nil {
		return err
	}
	p := preflight{newSupervisor(opened), o}
	defer p.close()
	defer cancel() // a login that is still being tried must not hold the end up
	if err := p.check(ctx); err != nil {
		return err
	}
	return then(ctx, p)
}

// findMachine aims a job at its --machine, if it has one.
func (o *opening) findMachine(ctx context.Context, env *engine.Env) (err error) {
	j := &o.asked
	if j.Up == nil && j.Name != "" && slices.Contains(env.Ledger.Definitions().Names(), j.Name) {
		return msg.NameIsMachine.With("name", j.Name)
	}
	if j.Machine == "" {
		return nil
	}
	if o.named, err = FindNamed(env, j.Machine); err != nil {
		return err
	}
	if o.named, err = o.named.awaitPrepared(ctx, env); err != nil {
		return err
	}
	o.configPath = o.named.Config
	return aimAtNamed(j, o.named)
}

// launch puts a run that has passed preflight in the ledger, and drives it.
func (s *supervisor) launch(ctx context.Context) (int, error) {
	lock, err := LockRun(ctx, s.env, s.run.ID)
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	if err := enter(s.env.Ledger, s.run); err != nil {
		return 0, err
	}
	s.log.Record()
	if j := &s.run.Job; s.env.Entered != nil && j.Rehearses == nil && j.Fetches == "" {
		s.env.Entered(s.run.ID)
	}
	if s.warm == nil {
		announcer{s}.announce()
	}
	return s.drive(ctx), nil
}

// enter puts a new run in the ledger. Its secrets go first: a daemon takes up any open run, and would start its job without them.
func enter(book *ledger.Ledger, run *model.State) error {
	run.Job.Key, run.Job.NoSecrets = protocol.NewKey(), !run.Job.HasSecrets()
	err := book.Files().SavePrivate(run.ID, run.Job.Private)
	if err == nil {
		err = book.Save(run)
	}
	if err != nil {
		_ = book.Files().DropPrivate(run.ID) // err is the one to report
		return ledger.WriteFailure(err)
	}
	return nil
}

// Resume takes up an open run where it stands, and returns its exit status.
func Resume(ctx context.Context, env *engine.Env, ref string, detach bool) (int, error) {
	known, err := env.Ledger.Find(ref)
	if err != nil {
		return 0, err
	}
	if l := known.Live(); l != nil && l.State == model.Idle { // nobody has been watching, and it may have stopped long ago
		now := Refresh(ctx, env, known)
		if !now.Closed.IsZero() {
			env.Show(event.Event{Time: env.Now(), Run: known.ID, Body: &event.Notice{Message: msg.RunIsOver.With("run", known.Name)}})
			return now.Outcome.Status, nil
		}
	}
	s, leave, err := takeUp(ctx, env, known.ID)
	if err != nil {
		return 0, err
	}
	defer leave()
	switch closed := s.run.Pool.State == model.PoolClosed; {
	case closed && s.run.MayGoOnAgain():
		return 0, s.run.Outcome.Reason
	case closed:
		return 0, msg.RunIsOver.With("run", s.run.Name)
	}
	if err := s.checkAccount(ctx); err != nil {
		return 0, err
	}
	s.run.Job.Detach, s.hunter.Unattended = detach, env.Unattended
	s.log.Notice(msg.Resuming.With("run", s.run.Name))
	if s.run.Pool.Order != nil { // the process that found doubtful instances may have died before it told the user
		s.hunter.Orders().ReportDoubts()
	}
	return s.drive(ctx), nil
}

// Reopen lets [Resume] go on with a run that a power-off has ended, as it would after a loss.
func Reopen(ctx context.Context, env *engine.Env, ref string) error {
	known, err := env.Ledger.Find(ref)
	if err != nil {
		return err
	}
	Refresh(ctx, env, known) // nobody may have noticed the power-off yet
	finishCleanup(ctx, env, known.ID)
	s, leave, err := takeUp(ctx, env, known.ID)
	if err != nil {
		return err
	}
	defer leave()
	run := s.run
	if run.Outcome == nil {
		return nil
	}
	namesakes, err := env.Ledger.Named(run.Name)
	if err != nil {
		return err
	}
	if s.isGuest() {
		return msg.RunOnMachineAgain.With("name", run.Job.Machine)
	}
	if !run.MayGoOnAgain() || namesakes[0].ID != run.ID {
		return msg.NotInterrupted.With("run", run.ID)
	}
	if run.Live() != nil {
		return msg.StopIncomplete.With("run", run.Name)
	}
	run.Pool.Lease().Lost, run.Pool.Polls = true, 0
	run.Outcome, run.Closed, run.Collected, run.Reopened = nil, time.Time{}, nil, env.Now()
	s.log.MovePool(model.PoolOpen)
	if err := env.Ledger.StopFlags().RefuseStop(run.ID); err != nil {
		return ledger.WriteFailure(err)
	}
	return s.log.Save()
}

// Stop ends a run's hunt or job, and the bill, and returns once that is done.
// If another process drives the run, that one does the work.
func Stop(ctx context.Context, env *engine.Env, ref string) error {
	known, err := env.Ledger.Find(ref)
	if err != nil {
		return err
	}
	say := func(m *msg.Message) {
		env.Show(event.Event{Time: env.Now(), Run: known.ID, Body: &event.Notice{Message: m}})
	}
	if !known.Closed.IsZero() {
		if heir := heirOf(env, known); heir != nil {
			say(msg.MachineHandedOver.With("run", known.Name, "instance", known.Pool.Lease().Instance, "heir", heir.ID))
			return nil
		}
		say(msg.RunIsOver.With("run", known.Name))
		open, err := env.Ledger.Recent(0)
		for _, other := range open {
			say(msg.StillOpen.With("run", other.Name))
		}
		return err
	}
	if err := stopGuests(ctx, env, known); err != nil {
		return err
	}
	if err := env.Ledger.StopFlags().RequestStop(known.ID); err != nil {
		return ledger.WriteFailure(err)
	}
	say(msg.StoppingRun.With("run", known.Name))

	lock, err := AwaitLock(ctx, env, known.ID)
	if err != nil {
		return err
	}
	s, leave, err := superviseUnder(lock, env, known.ID)
	if err != nil {
		return err
	}
	defer leave()
	if err := s.checkAccount(ctx); err != nil {
		return err
	}
	if l := s.run.Pool.Lease(); s.run.Closed.IsZero() {
		s.drive(ctx)
	} else if l != nil && !l.LeftOn && l.Bills() {
		s.show(lease.Stopped(l))
	}
	if s.run.Closed.IsZero() {
		return msg.StopIncomplete.With("run", s.run.Name)
	}
	return nil
}

// finishStop stops a machine that a refresh has found off, and had to leave to be stopped. Left for later, that stop could hit the machine's next run.
func finishStop(ctx context.Context, env *engine.Env, id string) {
	isDue := func(run *model.State) bool {
		l := run.Live()
		return run.Outcome != nil && l != nil && l.State == model.Stopping && l.Off()
	}
	if run, err := env.Ledger.Find(id); err != nil || !isDue(run) || !isDue(Refresh(ctx, env, run).State) {
		return
	}
	finishQuietly(ctx, env, id)
}

// finishCleanup closes a run that has only its cleanup left, so that the next run does not take snipe's timer for the user's.
// If that fails, the next run warns of the timer.
func finishCleanup(ctx context.Context, env *engine.Env, id string) {
	s, leave, err := takeUp(ctx, quietly(env), id)
	if err != nil {
		return
	}
	defer leave()
	if l := s.run.Pool.Lease(); l != nil && l.CleanupDue && s.run.Pool.State == model.PoolDraining {
		_ = s.closePool(ctx)
	}
}
