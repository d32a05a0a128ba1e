package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/front/prompt"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/login"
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

func (c setupCommands) loginCommand() *cobra.Command {
	var options loginOptions
	cmd := &cobra.Command{
		Use: "login NAME", Short: "Store the token of a market or an account", Args: cobra.ExactArgs(1),
		Example: "  snipe login autodl\n  snipe login vast < key.txt",
		RunE:    func(cmd *cobra.Command, args []string) error { return c.login(cmd.Context(), args[0], options) },
	}
	cmd.Flags().BoolVar(&options.keyring, "keyring", false, "keep it in the system's keyring, which a service or cron job may not reach")
	cmd.Flags().BoolVar(&options.unchecked, "no-check", false, "keep it without asking the market")
	cmd.Flags().StringToStringVar(&options.options, "option", map[string]string{}, "also keep the account's option `KEY=VALUE`, such as sub_account=true")
	cmd.Flag("option").DefValue = ""
	return cmd
}

func (c setupCommands) logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use: "logout NAME", Short: "Forget the token that login kept", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return c.logout(args[0]) },
	}
}

func (c setupCommands) login(ctx context.Context, name string, options loginOptions) error {
	ctx, stop := untilSignal(ctx) // so that the terminal is put back
	defer stop()
	logins := c.app().Logins()
	form, err := logins.Begin(name, options.options)
	if err != nil {
		return err
	}
	if err := c.askLogin(ctx, form); err != nil {
		return err
	}
	report, err := logins.Keep(ctx, app.LoginRequest{Form: form, Keyring: options.keyring, Unchecked: options.unchecked})
	if err != nil {
		return err
	}
	if c.printer.JSON {
		return c.printer.Value(report)
	}

	if options.keyring {
		c.printer.Answer(msg.KeptInKeyring.With("account", report.Account))
	} else {
		c.printer.Answer(msg.KeptInFile.With("account", report.Account, "file", report.File))
	}
	if !report.Expires.IsZero() {
		c.printer.Answer(msg.LoginExpires.With("time", report.Expires.Local()))
	}
	if report.Outranks != "" {
		c.printer.Answer(msg.LoginOutranks.With("name", report.Outranks, "account", report.Account))
	}
	return nil
}

// askLogin fills in the token, and the option that must go with it.
func (c setupCommands) askLogin(ctx context.Context, form *app.LoginForm) (err error) {
	guide, reader, lang := loginGuides[form.Provider], prompt.New(os.Stdin, c.printer.Err), c.printer.Lang
	if reader.Terminal && guide.where != nil {
		fmt.Fprintln(c.printer.Err, guide.where.With().In(lang))
	}
	if guide.option != "" && form.Options[guide.option] == "" {
		if !reader.Terminal {
			return msg.LoginNeedsOption.With("key", guide.option)
		} else if form.Options[guide.option], err = reader.Line(ctx, guide.option+":"); err != nil {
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
	if form.Token, ok = login.Clean(pasted); !ok && err == nil {
		return msg.NotAToken.With()
	}
	return err
}

func (c setupCommands) logout(name string) error {
	report, err := c.app().Logins().Forget(name)
	if err != nil {
		return err
	}
	if c.printer.JSON {
		return c.printer.Value(report)
	}
	c.printer.Answer(msg.LoggedOut.With("account", report.Account))
	return nil
}
