package pool

import (
	"cmp"
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/allowance"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// Extend raises an open run's limits, on its machine and on the market's timer too, and says what they now are.
// If another process drives the run, that one does the work. An empty extension has a sweep's holder take its share of the budget anew.
func Extend(ctx context.Context, env *engine.Env, id string, extension job.Extension) (*msg.Message, error) {
	// The driver may have to wait for the rate limit, both in the step that it leaves and for the timer.
	const timeout = 3 * time.Minute
	turn, err := AwaitLock(ctx, env, "extend-"+id)
	if err != nil {
		return nil, err
	}
	defer turn.Close()
	requests := env.Ledger.Extensions(id)
	if err := requests.Ask(extension); err != nil {
		return nil, ledger.WriteFailure(err)
	}
	defer requests.Take()
	for began := time.Now(); time.Since(began) < timeout; {
		if err := extendUndriven(ctx, env, id); err != nil {
			return nil, err
		}
		if answer, answered := requests.Answer(); answered && answer.Refused {
			return nil, answer.Message
		} else if answered {
			return answer.Message, nil
		}
		if err := clock.Sleep(ctx, time.Second/10); err != nil {
			return nil, err
		}
	}
	return nil, msg.ExtensionUnanswered.With("run", id)
}

// extendUndriven answers the request, unless another process has the run.
func extendUndriven(ctx context.Context, env *engine.Env, id string) error {
	lock, err := env.Ledger.Files().TryLock(id)
	if lock == nil {
		return err
	}
	s, leave, err := superviseUnder(lock, env, id)
	if err != nil {
		return err
	}
	defer leave()
	s.answerExtension(ctx)
	return nil
}

func (s *supervisor) answerExtension(ctx context.Context) {
	requests := s.env.Ledger.Extensions(s.run.ID)
	extension, asked := requests.Take()
	if !asked {
		return
	}
	answer := ledger.ExtensionAnswer{}
	if err := s.extend(ctx, extension); err != nil {
		answer.Refused, answer.Message = true, msg.From(err)
	} else {
		answer.Message = s.describeLimits()
		s.log.Notice(answer.Message)
	}
	s.log.CheckWrite(requests.Reply(answer))
}

// CheckExtension refuses an extension of a limit that the run does not have, or of a run that is ending.
func CheckExtension(run *model.State, extension job.Extension) error {
	j, l := &run.Job, run.Live()
	held := l != nil && l.State == model.Idle
	hasTimeLimit := j.MaxTime > 0 || !j.StopAt.IsZero() || l != nil && l.Limit.Reason != nil || held && !l.HoldUntil.IsZero()
	switch {
	case !run.Closed.IsZero(), run.StopRequested, !held && (run.Outcome != nil || run.At(model.Ended)), l != nil && l.Off():
		return msg.TooLateToExtend.With("run", run.Name)
	case !extension.Budget.IsZero() && j.Budget.IsZero():
		return msg.NoBudgetToExtend.With("run", run.Name)
	case extension.Time > 0 && !hasTimeLimit:
		return msg.NoTimeToExtend.With("run", run.Name)
	}
	return nil
}

// extend writes the new limits down before the machine hears of them, and takes them back if it cannot be told.
func (s *supervisor) extend(ctx context.Context, extension job.Extension) error {
	if err := CheckExtension(s.run, extension); err != nil {
		return err
	}
	request, given, l := s.run.Job.Request, s.run.Pool.Allowance, cmp.Or(s.run.Live(), &model.Lease{})
	inherited, holdUntil := l.Limit, l.HoldUntil
	err := s.raiseLimits(ctx, extension)
	if err == nil {
		err = s.tellOfExtension(ctx, extension)
	}
	if err != nil {
		s.run.Job.Request, s.run.Pool.Allowance, l.Limit, l.HoldUntil = request, given, inherited, holdUntil
		s.log.Commit()
		return msg.NotExtended.With("run", s.run.Name, "detail", err)
	}
	if r := s.rented(); r != nil && l.State != model.Closed && l.Rented() {
		r.rental.Timer().Follow(ctx)
	}
	return nil
}

func (s *supervisor) raiseLimits(ctx context.Context, extension job.Extension) error {
	lock, err := allowance.Lock(ctx, s.env.Ledger)
	if err != nil {
		return err
	}
	defer lock.Close()
	j, l, currency := &s.run.Job, s.run.Live(), cmp.Or(append(s.accounts.Currencies(), "")...)
	if l != nil {
		currency = cmp.Or(l.Currency(), currency)
	}
	var converted bool
	if j.Budget, converted = extension.RaiseBudget(j.Budget, currency, s.config.Rates()); !converted {
		return msg.WrongCurrency.With("flag", "--budget", "given", extension.Budget.Currency, "currency", j.Budget.Currency)
	}
	j.AddTime(extension.Time)
	if err := s.loadSweepBudget(); err != nil || l == nil {
		return cmp.Or(err, s.log.Save())
	}
	if l.Limit.Reason != nil {
		l.Limit.At = l.Limit.At.Add(extension.Time)
	}
	if l.State == model.Idle && !l.HoldUntil.IsZero() {
		l.HoldUntil = clock.Later(l.HoldUntil, s.env.Now().Add(extension.Time))
	}
	if l.Bills() && s.sharesLimits() {
		err = allowances{s.session, currency}.takeMore(l.Instance)
	}
	if err != nil {
		return err
	}
	return s.log.Save()
}

// tellOfExtension sends the raised limits to the agent.
// If no agent has been started yet it does nothing, because an agent is given the current limits when it starts.
func (s *supervisor) tellOfExtension(ctx context.Context, extension job.Extension) error {
	const timeout = 80 * time.Second
	l, meter := s.run.Live(), s.accounts.Meter()
	told := protocol.Extension{Limits: protocol.Limits{Extended: s.run.Job.Extended}, Shared: l == nil || !l.Rented()}
	switch {
	case l == nil && s.places.Committed() != nil:
		client, err := s.places.Committed().Reach(ctx)
		if err != nil {
			return err
		}
		return client.Extend(ctx, told)
	case l == nil, l.State == model.Copying, l.State == model.Booting, l.State == model.Connecting:
		return nil
	case l.State == model.Idle:
		told.StayOn = extension.Time
	}
	told.Limits = meter.Of(l)
	return s.placement().holding().keeper.Call(ctx, timeout, func(client agent.Client) error { return client.Extend(ctx, told) })
}

// describeLimits names the limit that now comes first, which may be another than the one that was raised.
func (s *supervisor) describeLimits() *msg.Message {
	run, meter := s.run, s.accounts.Meter()
	l := run.Live()
	if l == nil {
		return msg.Extended.With("run", run.Name)
	}
	first := meter.Of(l).First()
	switch held := l.HoldUntil.Sub(s.env.Now()); {
	case l.State == model.Idle && !l.HoldUntil.IsZero() && (first.Reason == nil || held < first.Left):
		return msg.ExtendedHold.With("run", run.Name, "left", held.Round(time.Minute))
	case first.Reason == nil:
		return msg.Extended.With("run", run.Name)
	}
	return msg.ExtendedUntil.With("run", run.Name, "left", first.Left.Round(time.Minute), "reason", first.Reason)
}
