package config

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/login"
)

// UseLogins has the accounts take their tokens from a store, as it is now.
//
// A login outranks a variable, which nobody can change in a process that runs. It outranks a token
// that is written in the file only until that is changed. Like a variable, it may make an account.
func (c *Config) UseLogins(store login.Store) error {
	saved, err := store.All()
	c.store, c.logins = store, map[string]login.Login{}
	for name, l := range saved {
		_, taken := c.file.Accounts[name]
		namesMarket := name == l.Provider && l.BaseURL == ""
		if !taken && namesMarket && len(c.AccountsAt(name)) == 0 {
			c.file.Accounts[name] = Account{Provider: name}
		}
		due := c.NewLogin(name)
		samePlace := l.Provider == due.Provider && l.BaseURL == due.BaseURL
		fileHasNewerToken := due.Replaces != "" && l.Replaces != due.Replaces
		if samePlace && !fileHasNewerToken {
			c.logins[name] = l
		}
	}
	return err
}

// LoginsPath is the file that [Config.UseLogins] read.
func (c *Config) LoginsPath() string { return c.store.Path }

// LoginOptions returns the options that were kept with an account's login.
func (c *Config) LoginOptions(name string) map[string]string { return c.logins[name].Options }

// NewLogin returns a login for that account, without its token.
func (c *Config) NewLogin(name string) login.Login {
	account := c.file.Accounts[name]
	_ = c.expand("", &account.BaseURL) // Account reports this error
	l := login.Login{Provider: account.Provider, BaseURL: account.BaseURL}
	if account.Token != "" && !variable.MatchString(account.Token) {
		hash := sha256.Sum256([]byte(account.Token))
		l.Replaces = hex.EncodeToString(hash[:8])
	}
	return l
}

// WithLogin returns a copy in which the account has that login.
func (c *Config) WithLogin(name string, l login.Login) *Config {
	changed := *c
	changed.logins = map[string]login.Login{}
	maps.Copy(changed.logins, c.logins)
	changed.logins[name] = l
	return &changed
}

// TokenVariable returns the variable that the account has its token from without a login, if that is set.
func (c *Config) TokenVariable(name string) string {
	if match := variable.FindStringSubmatch(c.file.Accounts[name].Token); match != nil && c.getenv(match[1]) != "" {
		return match[1]
	}
	return ""
}

// TokenSource says where an account's token comes from.
func (c *Config) TokenSource(name string) *msg.Message {
	switch l, loggedIn := c.logins[name]; {
	case l.Keyring != "":
		return msg.TokenInKeyring.With()
	case loggedIn:
		return msg.TokenFromLogin.With()
	case c.TokenVariable(name) != "":
		return msg.TokenFromVariable.With("name", c.TokenVariable(name))
	case c.file.Accounts[name].Token == "":
		return msg.CheckNoToken.With()
	}
	return msg.TokenInFile.With()
}
