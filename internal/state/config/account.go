package config

import (
	"cmp"
	"maps"
	"slices"

	"github.com/goccy/go-yaml/ast"

	"github.com/gpu-snipe/snipe/internal/base/yamlfile"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/login"
	"github.com/gpu-snipe/snipe/provider"
)

// Account is one login at one provider.
type Account struct {
	Provider string `yaml:"provider"`
	Token    string `yaml:"token"`
	BaseURL  string `yaml:"base_url"`
	// Rate is the most requests in any 60 seconds; 0 is the default.
	Rate   int    `yaml:"rate"`
	SSHKey string `yaml:"ssh_key"`
	// Image is what to rent there unless --image says otherwise: markets name their images differently.
	Image string `yaml:"image"`
	// ShutdownCommand replaces the provider's way of ending the bill from inside a machine.
	ShutdownCommand string `yaml:"shutdown_command"`
	// Options are for its driver alone.
	Options map[string]yamlfile.Scalar `yaml:"options"`
	// KeepAlive names the stopped instances that the daemon boots for a moment before the market would wipe them.
	KeepAlive Selection `yaml:"keep_alive"`

	// Hosts are shared servers. Host is a cluster's login node; without one it is this computer.
	Hosts    []string `yaml:"hosts"`
	Host     string   `yaml:"host"`
	Password string   `yaml:"password"`
	// Dir is where jobs go there; by default the home folder.
	Dir string `yaml:"dir"`
	// Monitor says whether the daemon samples the servers. By default it does, except for the account [Local].
	Monitor *bool `yaml:"monitor"`
	// WhenIdle is a shell line that the daemon runs on a server once that has been idle for IdleFor.
	WhenIdle string   `yaml:"when_idle"`
	IdleFor  Duration `yaml:"idle_for"`

	// Queue and Partition are two names for one thing.
	Queue      string   `yaml:"queue"`
	Partition  string   `yaml:"partition"`
	CPUs       int      `yaml:"cpus"`
	Time       Duration `yaml:"time"`
	Directives []string `yaml:"directives"`
	// Profile is a script that puts the scheduler's commands on the PATH.
	Profile string `yaml:"profile"`
	// RequestGPUs is false on a cluster whose scheduler does not hand cards out.
	RequestGPUs *bool    `yaml:"request_gpus"`
	Poll        Duration `yaml:"poll"`
}

// Selection is true for all of an account's instances, or a list of their names and ids.
type Selection struct {
	All   bool
	Names []string
}

// Any reports whether anything is selected.
func (s Selection) Any() bool { return s.All || len(s.Names) > 0 }

// Has reports whether the instance is selected.
func (s Selection) Has(id, name string) bool {
	return s.All || slices.Contains(s.Names, id) || name != "" && slices.Contains(s.Names, name)
}

// UnmarshalYAML implements [yaml.NodeUnmarshaler].
func (s *Selection) UnmarshalYAML(node ast.Node) error {
	malformed := msg.WantInstances.With()
	switch node := node.(type) {
	case *ast.BoolNode:
		s.All = node.Value
	case *ast.SequenceNode:
		for _, entry := range node.Values {
			if _, scalar := entry.(ast.ScalarNode); !scalar {
				return malformed
			}
			s.Names = append(s.Names, entry.GetToken().Value)
		}
	default:
		return malformed
	}
	return nil
}

// Local is the account, and the provider, that is this computer. It always exists.
const Local = "local"

// AccountNames lists the accounts.
func (c *Config) AccountNames() []string { return slices.Sorted(maps.Keys(c.file.Accounts)) }

// Account returns the account of that name.
func (c *Config) Account(name string) (Account, error) {
	account, err := find(c, "accounts", c.file.Accounts, name)
	if err != nil {
		return account, err
	}
	if l, loggedIn := c.logins[name]; loggedIn {
		account.Token, err = c.store.Token(name, l)
	} else {
		err = c.expand("accounts."+name, &account.Token)
	}
	err = cmp.Or(err, c.expand("accounts."+name, &account.BaseURL, &account.SSHKey, &account.Password))
	account.SSHKey = c.localPath(account.SSHKey)
	return account, err
}

// Options returns an account's options for its driver, with what its login and the driver's variables add.
func (c *Config) Options(name string, driver provider.Driver) (map[string]string, error) {
	options := map[string]string{}
	for key, variable := range driver.Options {
		if variable != "" && c.getenv(variable) != "" {
			options[key] = c.getenv(variable)
		}
	}
	maps.Copy(options, c.LoginOptions(name))
	for key, value := range c.file.Accounts[name].Options {
		if _, known := driver.Options[key]; !known && !driver.AnyOptions {
			return nil, msg.UnknownOption.With("file", c.Path, "line", value.Line, "key", key, "provider", driver.Name,
				"known", cmp.Or(msg.Format(slices.Sorted(maps.Keys(driver.Options))), "-"))
		}
		if err := c.expand("accounts."+name, &value.Text); err != nil {
			return nil, err
		}
		options[key] = value.Text
	}
	return options, nil
}

// Tokens returns those of the accounts' tokens and passwords that can be had without asking a keyring.
func (c *Config) Tokens() (tokens []string) {
	for name, account := range c.file.Accounts {
		_, _ = c.expand("", &account.Token), c.expand("", &account.Password) // a variable that is unset has no value to leak
		tokens = append(tokens, account.Token, account.Password, c.logins[name].Token)
	}
	return slices.DeleteFunc(tokens, func(token string) bool { return token == "" || variable.MatchString(token) })
}

// ProviderOf returns an account's provider, without needing its variables.
func (c *Config) ProviderOf(name string) string { return c.file.Accounts[name].Provider }

// AccountsAt lists the accounts with that provider.
func (c *Config) AccountsAt(provider string) (names []string) {
	for _, name := range c.AccountNames() {
		if c.ProviderOf(name) == provider {
			names = append(names, name)
		}
	}
	return names
}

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
