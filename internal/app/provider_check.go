package app

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/gpu-snipe/snipe/internal/drivercheck"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/provider"
)

// Check tests a plug-in or an account's driver, for those GPU models or any. It orders and changes nothing.
func (p Providers) Check(ctx context.Context, name string, types []string) ([]drivercheck.Result, error) {
	cfg, name, err := p.accountToCheck(name)
	if err != nil {
		return nil, err
	}
	if _, err := account.Choose(cfg, p.app.options.Drivers, []string{name}); err != nil {
		return nil, err
	}
	env, err := p.app.Env()
	if err != nil {
		return nil, err
	}
	opened, err := env.OpenAccount(cfg, name, p.app.options.Say)
	if opened == nil { // the configuration is at fault
		return nil, err
	} else if err != nil {
		return []drivercheck.Result{{Check: "describe", Verdict: drivercheck.Fail, Detail: msg.From(err)}}, nil
	}

	subject := drivercheck.Subject{Provider: opened.Provider, Explain: opened.Explain}
	subject.Request = func() (provider.Request, error) {
		request := provider.Request{GPUs: 1, Image: opened.Config.Image}
		if len(types) == 0 {
			return request, nil
		}
		ranks, _, err := opened.Models(ctx, types, 0)
		request.Models = slices.Sorted(maps.Keys(ranks))
		return request, err
	}
	if entry := opened.Config; entry.Token != "" {
		entry.Token = wrongToken
		subject.Stranger = func() (provider.Provider, error) {
			stranger, err := env.OpenAccount(cfg.WithAccount(name, entry), name, p.app.options.Say)
			if err != nil {
				return nil, err
			}
			return stranger.Provider, nil
		}
	}
	described := msg.CheckOpened.With("currency", opened.Provider.Traits().Currency, "abilities", cmp.Or(msg.Format(abilitiesOf(opened.Provider)), "-"))
	return append([]drivercheck.Result{{Check: "describe", Verdict: drivercheck.Pass, Detail: described}}, drivercheck.Run(ctx, subject)...), nil
}

// accountToCheck returns the account of that name, else the first with that provider, else a bare one for that plug-in.
func (p Providers) accountToCheck(name string) (*config.Config, string, error) {
	cfg, err := p.app.Config()
	if err != nil {
		return nil, "", err
	}
	names := cfg.AccountNames()
	if slices.Contains(names, name) {
		return cfg, name, nil
	} else if at := slices.IndexFunc(names, func(each string) bool { return cfg.ProviderOf(each) == name }); at >= 0 {
		return cfg, names[at], nil
	} else if _, found := p.app.options.Drivers.Find(name); !found {
		return nil, "", msg.NothingToCheck.With("name", name, "file", cfg.Path)
	}
	p.app.options.Say(msg.CheckWithoutAccount.With("name", name, "file", cfg.Path))
	return cfg.WithAccount(name, config.Account{Provider: name}), name, nil
}
