package config

import (
	"maps"

	"github.com/gpu-snipe/snipe/internal/login"
)

// WithAccount returns a copy that has that account, with its own token, under that name. The file is not changed.
func (c *Config) WithAccount(name string, account Account) *Config {
	changed := *c
	if l, loggedIn := c.logins[name]; loggedIn {
		changed = *c.WithLogin(name, login.Login{Token: account.Token, Options: l.Options})
	}
	changed.file.Accounts = maps.Clone(c.file.Accounts)
	changed.file.Accounts[name] = account
	return &changed
}
