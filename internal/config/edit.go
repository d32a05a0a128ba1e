package config

import "maps"

// WithAccount returns a copy that has that account under that name. The file is not changed.
func (c *Config) WithAccount(name string, account Account) *Config {
	changed := *c
	changed.file.Accounts = maps.Clone(c.file.Accounts)
	changed.file.Accounts[name] = account
	return &changed
}
