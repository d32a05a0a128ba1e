package config

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/gpu-snipe/snipe/internal/state/login"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
	"github.com/gpu-snipe/snipe/provider"
)

func TestWhichTokenWins(t *testing.T) {
	const literal, bare = "accounts: {autodl: {provider: autodl, token: written}}", "accounts: {autodl: {provider: autodl}}"
	for _, c := range []struct{ atLogin, later, variable, want string }{
		{bare, "", "", "logged-in"},
		{bare, "", "exported", "logged-in"},
		{bare, `accounts: {autodl: {provider: autodl, token: "${UNSET}"}}`, "", "logged-in"},
		{literal, literal, "", "logged-in"},
		{literal, "accounts: {autodl: {provider: autodl, token: rewritten}}", "", "rewritten"},
		{bare, literal, "", "written"},
		{bare, "accounts: {autodl: {provider: vast}}", "", ""},
		{bare, `accounts: {autodl: {provider: autodl, base_url: "http://other.test"}}`, "", ""},
	} {
		dir := t.TempDir()
		store := login.Store{Path: filepath.Join(dir, "logins.json")}
		load := func(text string) *Config {
			testfiles.Tree{"config.yaml": text}.Write(t, dir)
			cfg, err := Load(filepath.Join(dir, "config.yaml"), false, provider.Registry{Drivers: []provider.Driver{{Name: "autodl", TokenEnv: "TOKEN"}}},
				func(name string) string { return map[string]string{"TOKEN": c.variable}[name] })
			if err != nil || cfg.UseLogins(store) != nil {
				t.Fatal(err)
			}
			return cfg
		}
		l := load(c.atLogin).NewLogin("autodl")
		l.Token = "logged-in"
		saveErr := store.Save("autodl", l, false)
		cfg := load(c.later)
		if account, err := cfg.Account("autodl"); errors.Join(saveErr, err) != nil || account.Token != c.want {
			t.Errorf("%+v: got %q, %v, %v", c, account.Token, saveErr, err)
		}
		if account, _ := cfg.WithAccount("autodl", Account{Token: "stranger"}).Account("autodl"); account.Token != "stranger" {
			t.Errorf("%+v: a replaced account has the token %q", c, account.Token)
		}
	}
}
