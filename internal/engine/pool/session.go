package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/journal"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/engine/queue"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

// ChatTimeout is all that a dead webhook can add to the end of a command.
const ChatTimeout = 5 * time.Second

// session is a run with its pool, opened in one process. Its records mirror the ledger's while the run's lock is held.
type session struct {
	env    *engine.Env
	config *config.Config
	run    *model.State
	log    *journal.Journal

	accounts *market.Accounts
	places   *queue.Places
	work     *attempt.Work
	channels []chat.Channel
	// workload is a sweep's, if this process has the sweep too. sweepBudget is set if the run holds one of a sweep's machines, and that has one.
	workload    Workload
	sweepBudget bidding.Money
	// interruptedBeforeJob is set if the stop that is requested came from Ctrl-C, before the job had begun.
	interruptedBeforeJob bool
}

// newSession opens a run that is not in the ledger yet.
func newSession(env *engine.Env, j job.Job, configPath string) (*session, error) {
	cfg, err := env.Config(configPath)
	if err != nil {
		return nil, err
	}
	places, err := account.Choose(cfg, env.Drivers, j.On)
	if err != nil {
		return nil, err
	}
	if err := checkPlaces(&j, places); err != nil {
		return nil, err
	}
	if j.StopAt.IsZero() {
		j.StopAt = j.UntilAfter(env.Now())
	}
	j.DueAt = j.DueAfter(cmp.Or(j.Firing.Opens, env.Now()))
	id, err := newRunID(env)
	if err != nil {
		return nil, err
	}
	run := &model.State{
		Run:  model.Run{ID: id, Name: cmp.Or(j.Name, id), Created: env.Now(), Job: j},
		Pool: model.Pool{ID: id, State: model.PoolOpen, Config: cfg.Path, Markets: places.Markets},
	}
	for _, shared := range places.SharedAccounts {
		run.Pool.SharedAccounts = slices.Compact(append(run.Pool.SharedAccounts, shared.Account))
		if shared.IsThisComputer() {
			run.Pool.Computer = env.Ledger.Host()
		}
	}
	s, err := openSession(env, cfg, run)
	if err != nil {
		return nil, err
	}
	return s, s.openChat()
}

// newRunID returns an id without look-alike characters, unused in the ledger.
func newRunID(env *engine.Env) (string, error) {
	const alphabet = "23456789abcdefghjkmnpqrstuvwxyz"
	for {
		id := make([]byte, 6)
		for i := range id {
			id[i] = alphabet[int(env.Random()*float64(len(alphabet)))]
		}
		if _, err := env.Ledger.Find(string(id)); msg.UnknownRun.Is(err) {
			return string(id), nil
		} else if err != nil {
			return "", err
		}
	}
}

// loadSession opens a run from the ledger, and writes nothing back.
func loadSession(env *engine.Env, id string) (*session, error) {
	run, err := env.Ledger.Find(id)
	if err != nil {
		return nil, err
	}
	if run.Job.Private, err = env.Ledger.Files().LoadPrivate(id); err != nil {
		return nil, err
	}
	cfg, err := env.Config(run.Pool.Config)
	if err != nil {
		return nil, err
	}
	return openSession(env, cfg, run)
}

// reopenSession is loadSession for the holder of the run's lock.
func reopenSession(env *engine.Env, id string) (*session, error) {
	s, err := loadSession(env, id)
	if err != nil {
		return nil, err
	}
	s.log.Record()
	s.accounts.Leaks().Resume()
	if err := s.openChat(); err != nil { // a broken channel must not keep anyone from stopping a machine
		s.show(&event.Warning{Message: msg.From(err)})
	}
	return s, nil
}

func openSession(env *engine.Env, cfg *config.Config, run *model.State) (s *session, err error) {
	s = &session{env: env, config: cfg, run: run, log: journal.New(run, env.Ledger, env.Now, env.Show), workload: singleJob{}}
	if err := s.loadSweepBudget(); err != nil {
		return nil, err
	}
	if s.places, err = queue.Open(env, cfg, &run.Pool, s.log, queuedWork{s}); err != nil {
		return nil, err
	}
	s.accounts, err = market.Open(market.Options{
		Env: env, Config: cfg, Log: s.log, Pool: &run.Pool, Request: &run.Job.Request, Purpose: purposeOf(&run.Job),
		Name: run.Name, Created: func() time.Time { return run.Created }, SharesBudget: !s.sweepBudget.IsZero() || !cfg.Limits().Monthly.IsZero(),
		SharesListings: run.Job.Trials != nil,
	})
	if err != nil {
		return nil, err
	}
	var tokens []string
	for _, m := range s.accounts.All {
		tokens = append(tokens, m.Config.Token)
	}
	s.work = attempt.NewWork(attempt.NewStorage(run, cfg, env.OpenStore), s.log, env.Ledger, tokens)
	return s, nil
}

func (s *session) loadSweepBudget() error {
	if s.run.Job.Trials == nil {
		return nil
	}
	sweep, err := s.env.Ledger.Sweeps().Find(s.run.Job.InSweep.ID)
	if err == nil {
		s.sweepBudget = sweep.Run.Job.Budget
	}
	return err
}

func purposeOf(j *job.Job) market.Purpose {
	switch {
	case j.Fetches != "":
		return market.Fetch
	case j.Rehearses != nil, j.Up != nil && j.Up.WithoutGPU:
		return market.Prepare
	case j.Renews:
		return market.KeepAlive
	}
	return market.Work
}

func (s *session) openChat() (err error) {
	s.channels, err = s.config.Channels(s.run.Job.Notify)
	told := s.channels
	// The sweep tells the chat of its own start and end, so its runs tell only of trouble, or of an end that nobody watched.
	if s.run.Job.InSweep.ID != "" {
		told = chat.Only(s.channels, "billing", "error", "lost", "warning")
		s.channels = chat.Only(s.channels, "billing", "error", "lost", "warning", "notice", "gave_up", "finished", "report")
	}
	s.log.TellTo(s.env.OpenChat(told, s.run.Name, s.log.AppendWarning))
	return err
}

func (s *session) close() {
	s.places.Close()
	s.work.Store.Close()
	s.log.Close(ChatTimeout)
}

// show shows an event that is neither recorded nor told.
func (s *session) show(body event.Body) { s.log.Show(s.log.Stamp(body)) }

// checkAccount refuses to take a run up under a token that may be another account's, unless the user has forced its stop.
func (s *session) checkAccount(ctx context.Context) error {
	if s.run.MayErase && s.run.StopRequested {
		return nil
	}
	err := s.accounts.CheckAccount(ctx)
	if err != nil && ctx.Err() == nil && !msg.OtherAccount.Is(err) { // that message speaks of the bill itself
		s.accounts.WarnOfBill(err)
	}
	return err
}

// hasRemotePlace reports whether the job may run on another computer.
func (s *session) hasRemotePlace() bool {
	return len(s.accounts.All) > 0 || slices.ContainsFunc(s.places.All, func(p *queue.Place) bool { return p.Host != "" })
}

// hasUnguardedMarket reports whether the run may end up on a machine that cannot stop itself.
func (s *session) hasUnguardedMarket() bool {
	return slices.ContainsFunc(s.accounts.All, func(m *market.Market) bool { return !m.StopsItself() })
}

// needsThisComputer reports whether the end of the job has work that the agent cannot do.
func (s *session) needsThisComputer() bool {
	return s.run.Job.Output != "" || s.run.Job.Then == job.Release || s.hasUnguardedMarket() && !s.isGuest()
}

// checkpointIsSafe reports whether the run has a checkpoint that does not go with its machine.
// It also notes what was saved while nobody watched.
func (s *session) checkpointIsSafe(ctx context.Context) bool {
	return s.work.Store.CheckpointIsSafe(ctx, s.accounts.Current().Traits().SharedDir)
}

// keepsAfterJob reports whether the live machine stays on when its job has ended.
func (s *session) keepsAfterJob() bool {
	result := s.run.Attempt().Result
	limited := result != nil && result.Limit != nil
	l, then := s.run.Live(), s.run.Job.Then
	kept := then == job.Keep || then == job.Hold && !l.SelfStopping // a machine that cannot stop itself cannot apply the idle rule, so it stays on
	return !l.MayStop() || kept && !s.run.StopRequested && !limited
}

// hasMoved reports whether the live job has stopped so as to go on elsewhere, and still is to.
func (s *session) hasMoved() bool { return s.run.Attempt().Moved() && !s.run.StopRequested }

// hasOutputToFetch reports whether the live job, which has ended, may have output that is not on this computer yet.
func (s *session) hasOutputToFetch() bool {
	output, place := s.run.Job.Output, s.places.Of(s.run.Live())
	elsewhere := place == nil || place.Host != ""
	a := s.run.Attempt()
	// If the job never started on a named machine, what is at that path is another run's.
	mayHaveWritten := a.Result.Ending != event.NotStarted && (a.JobStarted || s.run.Job.Machine == "")
	return output != "" && mayHaveWritten && elsewhere && !attempt.Collected(s.run, output)
}

// spec returns what the agent of an attempt is told on any machine. kind is the sort of lease that it is for.
func (s *session) spec(number int, kind model.Lease) (protocol.Spec, error) {
	spec, err := s.work.Spec(number, kind)
	spec.Channels, spec.Lang, spec.Hold = chat.Portable(s.channels), s.env.Lang, s.run.Job.Hold
	return spec, cmp.Or(err, s.waitFor(&spec))
}

// fail gives the run its outcome after an error, unless it has one, and turns to stopping whatever is on.
func (s *session) fail(err error) { s.failFor("", err) }

func (s *session) failFor(cause model.Cause, err error) {
	if _, onMachine := errors.AsType[*agent.CallError](err); onMachine {
		err = msg.MachineFailed.With("detail", err)
	}
	reason := msg.From(s.accounts.Explain(err))
	status := reason.Status()
	if status == msg.StatusUsage && !msg.NoHostThatLarge.Is(reason) && !msg.SharedCannot.Is(reason) { // it passed preflight, so the user is not to blame
		status = msg.StatusFailed
	}
	if s.run.Outcome == nil {
		s.log.Conclude(model.Outcome{Status: status, Reason: reason, Cause: cause})
	}
	if s.run.Live() != nil {
		s.log.MoveLease(model.Stopping)
	}
	if status == msg.StatusGaveUp {
		s.log.Emit(&event.GaveUp{Message: reason})
	} else {
		s.log.Emit(&event.Error{Message: reason})
	}
}

// markClosed records that nothing is left to do, and deletes the run's secrets from this computer.
// A run that the user may have go on keeps what its job needs.
func (s *session) markClosed() {
	s.run.Closed = s.env.Now()
	s.log.MovePool(model.PoolClosed)
	s.log.Commit()
	if !s.run.MayGoOnAgain() {
		s.log.CheckWrite(s.env.Ledger.Files().RetirePrivate(s.run.ID, s.run.MayBeRetried(), s.env.Now()))
		return
	}
	s.run.Job.Key = nil
	s.log.CheckWrite(s.env.Ledger.Files().SavePrivate(s.run.ID, s.run.Job.Private))
}

func interrupted() model.Outcome {
	return model.Outcome{Status: msg.StatusInterrupted, Reason: msg.Interrupted.With()}
}
