package sweep

import (
	"cmp"
	"context"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// CheckExtension refuses what cannot be added to a sweep.
func CheckExtension(sweep *model.Sweep, extension job.Extension) error {
	switch {
	case sweep.Outcome != nil:
		return msg.TooLateToExtend.With("run", sweep.Name)
	case extension.Time > 0:
		return msg.NoTimeToExtend.With("run", sweep.Name)
	case sweep.Run.Job.Budget.IsZero():
		return msg.NoBudgetToExtend.With("run", sweep.Name)
	}
	return nil
}

// Extend raises a sweep's budget, and has each of its machines take its share of that.
func Extend(ctx context.Context, env *engine.Env, known *model.Sweep, extension job.Extension) (*msg.Message, error) {
	turn, err := pool.AwaitLock(ctx, env, "extend-"+known.ID)
	if err != nil {
		return nil, err
	}
	defer turn.Close()
	sweep, err := reload(env, known)
	if err != nil {
		return nil, err
	}
	cfg, err := env.Config(sweep.Pool.Config)
	holders, holdersErr := holdersOf(env.Ledger, sweep)
	if err := cmp.Or(err, holdersErr, CheckExtension(sweep, extension)); err != nil {
		return nil, err
	}
	var currency string
	for _, cost := range Costs(env.Ledger, sweep, env.Now()) {
		currency = cost.Currency
	}
	budget, converted := extension.RaiseBudget(sweep.Run.Job.Budget, currency, cfg.Rates())
	if !converted {
		return nil, msg.WrongCurrency.With("flag", "--budget", "given", extension.Budget.Currency, "currency", budget.Currency)
	}
	if err := env.Ledger.Sweeps().SetBudget(sweep.ID, budget); err != nil {
		return nil, ledger.WriteFailure(err)
	}
	for _, holder := range holders {
		if pool.CheckExtension(&holder, job.Extension{}) != nil {
			continue
		}
		if _, err := pool.Extend(ctx, env, holder.ID, job.Extension{}); err != nil && !msg.TooLateToExtend.Is(err) {
			env.Show(event.Event{Time: env.Now(), Run: holder.ID, Body: &event.Warning{Message: msg.From(err)}})
		}
	}
	budget.Currency = cmp.Or(budget.Currency, currency)
	return msg.SweepExtended.With("name", sweep.Name, "budget", budget), nil
}

// Again returns the request that runs what is left of a sweep.
func Again(env *engine.Env, sweep *model.Sweep) (request Request, err error) {
	if sweep.Outcome == nil {
		return request, msg.StillUnderWay.With("run", sweep.Name)
	} else if sweep.Outcome.Succeeded() {
		return request, msg.NothingToRetry.With("run", sweep.Name)
	}
	if request.Job, err = sweep.Run.Job.Again(sweep.Name, env.Ledger.Files().PrivateForRetry(sweep.ID, env.Now())); err != nil {
		return request, err
	}
	request.Job.Fresh, request.Job.MaxTime, request.Job.IdleStop = false, sweep.Trials.MaxTime, sweep.Trials.IdleStop
	trials, err := env.Ledger.Sweeps().Trials(sweep.ID)
	for _, t := range trials {
		if !t.Dropped {
			request.Trials = append(request.Trials, t.Values)
		}
	}
	return request, err
}
