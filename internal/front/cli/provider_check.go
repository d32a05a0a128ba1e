package cli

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

// accountToCheck returns the account of that name, else the first with that provider, else a bare one for that plug-in.
func (a *app) accountToCheck(name string) (*config.Config, string, error) {
	cfg, err := a.loadConfig("")
	if err != nil {
		return nil, "", err
	}
	names := cfg.AccountNames()
	if slices.Contains(names, name) {
		return cfg, name, nil
	} else if at := slices.IndexFunc(names, func(each string) bool { return cfg.ProviderOf(each) == name }); at >= 0 {
		return cfg, names[at], nil
	} else if _, found := a.drivers.Find(name); !found {
		return nil, "", msg.NothingToCheck.With("name", name, "file", cfg.Path)
	}
	a.printer.Say(msg.CheckWithoutAccount.With("name", name, "file", cfg.Path))
	return cfg.WithAccount(name, config.Account{Provider: name}), name, nil
}

func (a *app) checkProvider(ctx context.Context, name string, types []string) error {
	cfg, name, err := a.accountToCheck(name)
	if err != nil {
		return err
	}
	if _, err := account.Choose(cfg, a.drivers, []string{name}); err != nil {
		return err
	}
	env, err := a.env()
	if err != nil {
		return err
	}
	opened, err := env.OpenAccount(cfg, name, a.printer.Say)
	if opened == nil { // the configuration is at fault
		return err
	} else if err != nil {
		return a.showChecks([]drivercheck.Result{{Check: "describe", Verdict: drivercheck.Fail, Detail: msg.From(err)}})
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
			stranger, err := env.OpenAccount(cfg.WithAccount(name, entry), name, a.printer.Say)
			if err != nil {
				return nil, err
			}
			return stranger.Provider, nil
		}
	}
	described := msg.CheckOpened.With("currency", opened.Provider.Traits().Currency, "abilities", cmp.Or(msg.Format(abilitiesOf(opened.Provider)), "-"))
	return a.showChecks(append([]drivercheck.Result{{Check: "describe", Verdict: drivercheck.Pass, Detail: described}}, drivercheck.Run(ctx, subject)...))
}

func (a *app) showChecks(results []drivercheck.Result) error {
	var rows [][]any
	for _, result := range results {
		if result.Verdict == drivercheck.Fail {
			a.status = msg.StatusFailed
		}
		rows = append(rows, []any{result.Check, verdicts[result.Verdict].With().In(a.printer.Lang), result.Detail.In(a.printer.Lang)})
	}
	return a.listing(results, msg.ChecksHeader.With(), rows, nil)
}
