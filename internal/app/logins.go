package app

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/internal/state/login"
	"github.com/gpu-snipe/snipe/provider"
)

// Logins checks and keeps the markets' tokens.
type Logins struct{ app *App }

// Logins returns those of the state folder.
func (a *App) Logins() Logins { return Logins{a} }

// LoginForm is a login that is being filled in.
type LoginForm struct {
	Account string
	// Login has the provider and the options that are known. The caller adds the token, and may add options.
	login.Login

	config *config.Config
}

// Begin returns the form for an account or a market, with those options and the ones that are already in force.
func (l Logins) Begin(name string, options map[string]string) (*LoginForm, error) {
	cfg, name, err := l.accountFor(name)
	if err != nil {
		return nil, err
	}
	form := &LoginForm{Account: name, Login: cfg.NewLogin(name), config: cfg}
	form.Options = map[string]string{}
	driver, _ := l.app.options.Drivers.Find(form.Provider)
	for key, value := range options {
		if _, known := driver.Options[key]; !known && !driver.AnyOptions {
			return nil, msg.NoSuchOption.With("provider", form.Provider, "known", cmp.Or(msg.Format(slices.Sorted(maps.Keys(driver.Options))), "-"))
		}
		form.Options[key] = value
	}
	// Keep the options from the last login and from this shell's variables too, because a daemon that runs as a service lacks those variables.
	present, err := cfg.Options(name, driver)
	if err != nil {
		return nil, err
	}
	for key, value := range present {
		if driver.Options[key] != "" || cfg.LoginOptions(name)[key] != "" {
			form.Options[key] = cmp.Or(form.Options[key], value)
		}
	}
	return form, nil
}

// LoginRequest asks for a filled-in form to be kept.
type LoginRequest struct {
	Form *LoginForm
	// Keyring keeps the token in the system's keyring, and Unchecked does not ask the market first.
	Keyring, Unchecked bool
}

// LoginReport is a login that was kept or forgotten. Its JSON is that of `snipe login --json`.
type LoginReport struct {
	Account string    `json:"account"`
	Expires time.Time `json:"expires,omitzero"`
	// File is where logins are kept.
	File string `json:"-"`
	// Outranks names a variable that has a token for the account too, and no longer counts.
	Outranks string `json:"-"`
}

// Keep checks a login and saves it.
func (l Logins) Keep(ctx context.Context, request LoginRequest) (LoginReport, error) {
	form := request.Form
	expires, err := l.check(ctx, form.config.WithLogin(form.Account, form.Login), form.Account, request.Unchecked)
	if err != nil {
		return LoginReport{}, err
	}
	store, err := l.store()
	if err != nil {
		return LoginReport{}, err
	}
	report := LoginReport{Account: form.Account, Expires: expires, File: store.Path, Outranks: form.config.TokenVariable(form.Account)}
	return report, store.Save(form.Account, form.Login, request.Keyring)
}

// Forget removes the login of an account or a market.
func (l Logins) Forget(name string) (LoginReport, error) {
	store, err := l.store()
	if err != nil {
		return LoginReport{}, err
	}
	saved, err := store.All()
	if err != nil {
		return LoginReport{}, err
	}
	if saved[name].Provider == "" {
		_, name, err = l.accountFor(name)
	}
	if err != nil || saved[name].Provider == "" {
		return LoginReport{}, msg.NotLoggedIn.With("accounts", cmp.Or(msg.Format(slices.Sorted(maps.Keys(saved))), "-"))
	}
	return LoginReport{Account: name}, store.Remove(name)
}

func (l Logins) store() (login.Store, error) {
	dir, err := l.app.StateDir()
	return login.In(dir), err
}

// accountFor returns the account of that name, else the only one at that market, else a new one there.
func (l Logins) accountFor(name string) (*config.Config, string, error) {
	cfg, err := l.app.Config()
	if err != nil {
		return nil, "", err
	}
	_, isProvider := l.app.options.Drivers.Find(name)
	switch there := cfg.AccountsAt(name); {
	case slices.Contains(cfg.AccountNames(), name):
	case len(there) == 1:
		name = there[0]
	case len(there) > 1:
		return nil, "", msg.WhichAccount.With("provider", name, "accounts", there)
	case isProvider:
		cfg = cfg.WithAccount(name, config.Account{Provider: name})
	default: // the word is not repeated: it may be the token
		return nil, "", msg.NoSuchLogin.With("near", suggest.Near(name, append(l.app.Providers().Markets(), cfg.AccountNames()...))[0], "markets", l.app.Providers().Markets())
	}
	if account.IsShared(cfg, l.app.options.Drivers, name) {
		return nil, "", msg.SharedHasNoToken.With("account", name)
	}
	return cfg, name, nil
}

// check returns when the token expires. A listing is the one call that every market refuses to a stranger.
func (l Logins) check(ctx context.Context, cfg *config.Config, name string, unchecked bool) (time.Time, error) {
	env, err := l.app.Env()
	if err != nil {
		return time.Time{}, err
	}
	opened, err := env.OpenAccount(cfg, name, l.app.options.Say)
	if err != nil {
		return time.Time{}, explainLogin(err)
	}
	if unchecked {
		return opened.Expires(), nil
	}
	listed, err := account.Ask(ctx, opened, opened.Provider.Claims)
	if err != nil {
		return time.Time{}, explainLogin(err)
	}
	return opened.Expires(), market.CheckSeen(env.Ledger, name, listed)
}

func explainLogin(err error) error {
	if errors.Is(err, provider.ErrCredentials) && !errors.Is(err, provider.ErrSecondFactor) {
		return msg.LoginRefused.With("detail", errors.Unwrap(err))
	}
	if _, transient := account.Transient(err); transient {
		return msg.LoginUnchecked.With("detail", err)
	}
	return err
}
