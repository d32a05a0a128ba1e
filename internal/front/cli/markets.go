package cli

import (
	"sync"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// askMarkets asks the accounts side by side, and returns their answers in order. One that fails is named, and hides no other.
func askMarkets[T any](a *app, on []string, ask func(*engine.Env, *account.Account) (T, error)) ([]T, error) {
	cfg, err := a.loadConfig("")
	if err != nil {
		return nil, err
	}
	places, err := account.Choose(cfg, a.drivers, on)
	if err != nil {
		return nil, err
	} else if len(places.Sites) > 0 {
		return nil, msg.NotAMarket.With("account", places.Sites[0].Account)
	}
	env, err := a.env()
	if err != nil {
		return nil, err
	}
	answers, errs := make([]T, len(places.Markets)), make([]error, len(places.Markets))
	var asking sync.WaitGroup
	for i, name := range places.Markets {
		asking.Go(func() {
			var opened *account.Account
			if opened, errs[i] = env.OpenAccount(cfg, name, a.printer.Say); errs[i] == nil {
				answers[i], errs[i] = ask(env, opened)
			}
		})
	}
	if asking.Wait(); len(errs) == 1 {
		return answers, errs[0]
	}
	for i, err := range errs {
		if err != nil {
			a.printer.Say(msg.AccountFailed.With("account", places.Markets[i], "detail", err))
			a.status = msg.StatusFailed
		}
	}
	return answers, nil
}
