package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/front/prompt"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/internal/state/login"
	"github.com/gpu-snipe/snipe/provider"
)

// loginGuides say where each market shows its token, and which option it cannot do without.
var loginGuides = map[string]struct {
	where  *msg.Template
	option string
}{
	"autodl": {where: msg.TokenAtAutoDL}, "autodl-pro": {where: msg.TokenAtAutoDLPro}, "compshare": {msg.TokenAtCompShare, "public_key"},
	"vast": {where: msg.TokenAtVast}, "runpod": {where: msg.TokenAtRunPod}, "lambda": {where: msg.TokenAtLambda},
}

type loginOptions struct {
	keyring, unchecked bool
	options            map[string]string
}

// loginReport is `snipe login --json`.
type loginReport struct {
	Account string    `json:"account"`
	Expires time.Time `json:"expires,omitzero"`
}

func (a *app) loginCommand() *cobra.Command {
	var options loginOptions
	cmd := &cobra.Command{
		Use: "login NAME", Short: "Check a market's token and keep it; NAME is an account or a market", Args: cobra.ExactArgs(1),
		Example: "  snipe login autodl\n  snipe login vast < key.txt", ValidArgs: a.marketNames(),
		RunE: func(cmd *cobra.Command, args []string) error { return a.login(cmd.Context(), args[0], options) },
	}
	cmd.Flags().BoolVar(&options.keyring, "keyring", false, "keep it in the system's keyring, which a service or cron job may not reach")
	cmd.Flags().BoolVar(&options.unchecked, "no-check", false, "keep it without asking the market")
	cmd.Flags().StringToStringVar(&options.options, "option", map[string]string{}, "also keep the account's option `KEY=VALUE`, such as sub_account=true")
	cmd.Flag("option").DefValue = ""
	return cmd
}

func (a *app) logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use: "logout NAME", Short: "Forget the token that login kept", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return a.logout(args[0]) },
	}
}

func (a *app) marketNames() []string {
	return slices.DeleteFunc(a.drivers.Names(), func(name string) bool {
		driver, _ := a.drivers.Find(name)
		return driver.Open == nil
	})
}

func (a *app) logins() (login.Store, error) {
	dir, err := a.stateDir()
	return login.In(dir), err
}

// accountToLogIn returns the account of that name, else the only one at that market, else a new one there.
func (a *app) accountToLogIn(name string) (*config.Config, string, error) {
	cfg, err := a.loadConfig("")
	if err != nil {
		return nil, "", err
	}
	_, isProvider := a.drivers.Find(name)
	switch there := cfg.AccountsAt(name); {
	case slices.Contains(cfg.AccountNames(), name):
	case len(there) == 1:
		name = there[0]
	case len(there) > 1:
		return nil, "", msg.WhichAccount.With("provider", name, "accounts", there)
	case isProvider:
		cfg = cfg.WithAccount(name, config.Account{Provider: name})
	default: // the word is not repeated: it may be the token
		return nil, "", msg.NoSuchLogin.With("near", suggest.Near(name, append(a.marketNames(), cfg.AccountNames()...))[0], "markets", a.marketNames())
	}
	if account.IsSite(cfg, a.drivers, name) {
		return nil, "", msg.SiteHasNoToken.With("account", name)
	}
	return cfg, name, nil
}

func (a *app) login(ctx context.Context, name string, options loginOptions) error {
	ctx, stop := untilSignal(ctx) // so that the terminal is put back
	defer stop()
	cfg, name, err := a.accountToLogIn(name)
	if err != nil {
		return err
	}
	entry := cfg.NewLogin(name)
	entry.Options = options.options
	if err := a.askLogin(ctx, cfg, name, &entry); err != nil {
		return err
	}
	expires, err := a.tryLogin(ctx, cfg.WithLogin(name, entry), name, options.unchecked)
	if err != nil {
		return err
	}
	store, err := a.logins()
	if err == nil {
		err = store.Save(name, entry, options.keyring)
	}
	if err != nil {
		return err
	} else if a.printer.JSON {
		return a.printer.Value(loginReport{name, expires})
	}

	if options.keyring {
		a.printer.Answer(msg.KeptInKeyring.With("account", name))
	} else {
		a.printer.Answer(msg.KeptInFile.With("account", name, "file", store.Path))
	}
	if !expires.IsZero() {
		a.printer.Answer(msg.LoginExpires.With("time", expires.Local()))
	}
	if variable := cfg.TokenVariable(name); variable != "" {
		a.printer.Answer(msg.LoginOutranks.With("name", variable, "account", name))
	}
	return nil
}

// askLogin fills in the token, and the options that go with it.
func (a *app) askLogin(ctx context.Context, cfg *config.Config, name string, entry *login.Login) error {
	driver, _ := a.drivers.Find(entry.Provider)
	for key := range entry.Options {
		if _, known := driver.Options[key]; !known && !driver.AnyOptions {
			return msg.NoSuchOption.With("provider", entry.Provider, "known", cmp.Or(msg.Format(slices.Sorted(maps.Keys(driver.Options))), "-"))
		}
	}
	// Those of the last login and of this shell's variables are kept with it, since a service has neither.
	present, err := cfg.Options(name, driver)
	if err != nil {
		return err
	}
	for key, value := range present {
		if driver.Options[key] != "" || cfg.LoginOptions(name)[key] != "" {
			entry.Options[key] = cmp.Or(entry.Options[key], value)
		}
	}

	guide, reader, lang := loginGuides[entry.Provider], prompt.New(os.Stdin, a.printer.Err), a.printer.Lang
	if reader.Terminal && guide.where != nil {
		fmt.Fprintln(a.printer.Err, guide.where.With().In(lang))
	}
	if guide.option != "" && entry.Options[guide.option] == "" {
		if !reader.Terminal {
			return msg.LoginNeedsOption.With("key", guide.option)
		} else if entry.Options[guide.option], err = reader.Line(ctx, guide.option+":"); err != nil {
			return err
		}
	}
	var pasted string
	if reader.Terminal {
		pasted, err = reader.Secret(ctx, msg.AskToken.With().In(lang))
	} else {
		pasted, err = reader.Rest(ctx)
	}
	var ok bool
	if entry.Token, ok = login.Clean(pasted); !ok && err == nil {
		return msg.NotAToken.With()
	}
	return err
}

// tryLogin returns when the token expires. A listing is the one call that every market refuses to a stranger.
func (a *app) tryLogin(ctx context.Context, cfg *config.Config, name string, unchecked bool) (time.Time, error) {
	env, err := a.env()
	if err != nil {
		return time.Time{}, err
	}
	opened, err := env.OpenAccount(cfg, name, a.printer.Say)
	if err == nil && !unchecked {
		var listed []provider.Claim
		if listed, err = account.Ask(ctx, opened, opened.Provider.Claims); err == nil {
			return opened.Expires(), pool.CheckSeen(env.Ledger, name, listed)
		}
	}
	switch _, passing := account.Transient(err); {
	case errors.Is(err, provider.ErrCredentials):
		return time.Time{}, msg.LoginRefused.With("detail", errors.Unwrap(err))
	case passing:
		return time.Time{}, msg.LoginUnchecked.With("detail", err)
	case err != nil:
		return time.Time{}, err
	}
	return opened.Expires(), nil
}

func (a *app) logout(name string) error {
	store, err := a.logins()
	if err != nil {
		return err
	}
	saved, err := store.All()
	if err != nil {
		return err
	}
	if saved[name].Provider == "" {
		if _, name, err = a.accountToLogIn(name); err != nil || saved[name].Provider == "" {
			return msg.NotLoggedIn.With("accounts", cmp.Or(msg.Format(slices.Sorted(maps.Keys(saved))), "-"))
		}
	}
	if err := store.Remove(name); err != nil {
		return err
	} else if a.printer.JSON {
		return a.printer.Value(loginReport{Account: name})
	}
	a.printer.Answer(msg.LoggedOut.With("account", name))
	return nil
}
