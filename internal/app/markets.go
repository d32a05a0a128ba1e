package app

import (
	"context"
	"sync"

	"github.com/gpu-snipe/snipe/internal/app/watch"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

// Markets asks the rental markets' accounts. It orders nothing.
type Markets struct{ app *App }

// Markets returns the markets of the configuration in force.
func (a *App) Markets() Markets { return Markets{a} }

// Watch records stock and prices, and tells of cards, until ctx ends or the job's timeout passes.
func (m Markets) Watch(ctx context.Context, j *job.Job) error {
	env, err := m.app.Env()
	if err != nil {
		return err
	}
	return watch.Run(ctx, env, j)
}

// marketAnswers is what several accounts answered.
type marketAnswers[T any] struct {
	config *config.Config
	// each is in the order of the accounts. One that failed has what it had answered by then.
	each []T
	// partial is set if an account failed, which the user has been told.
	partial bool
}

// askMarkets asks the accounts side by side. If there are several, one that fails is named, and hides no other.
func askMarkets[T any](a *App, on []string, ask func(*engine.Env, *account.Account) (T, error)) (answers marketAnswers[T], err error) {
	cfg, err := a.Config()
	if err != nil {
		return answers, err
	}
	places, err := account.Choose(cfg, a.options.Drivers, on)
	if err != nil {
		return answers, err
	}
	if len(places.SharedAccounts) > 0 {
		return answers, msg.NotAMarket.With("account", places.SharedAccounts[0].Account)
	}
	env, err := a.Env()
	if err != nil {
		return answers, err
	}
	answers.config, answers.each = cfg, make([]T, len(places.Markets))
	errs := make([]error, len(places.Markets))
	var asking sync.WaitGroup
	for i, name := range places.Markets {
		asking.Go(func() {
			opened, err := env.OpenAccount(cfg, name, a.options.Say)
			if err == nil {
				answers.each[i], err = ask(env, opened)
			}
			errs[i] = err
		})
	}
	asking.Wait()
	if len(errs) == 1 {
		return answers, errs[0]
	}
	for i, err := range errs {
		if err != nil {
			a.options.Say(msg.AccountFailed.With("account", places.Markets[i], "detail", err))
			answers.partial = true
		}
	}
	return answers, nil
}
