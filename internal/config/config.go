// Package config reads the configuration file: accounts, chat channels, stores and defaults.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-yaml/ast"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/job"
	"github.com/gpu-snipe/snipe/internal/login"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/suggest"
	"github.com/gpu-snipe/snipe/internal/units"
	"github.com/gpu-snipe/snipe/internal/yamlfile"
	"github.com/gpu-snipe/snipe/provider"
)

const format = 1

// Duration is a length of time in the file.
type Duration time.Duration

// UnmarshalYAML implements [yaml.NodeUnmarshaler].
func (d *Duration) UnmarshalYAML(node ast.Node) error {
	token := node.GetToken()
	parsed, err := units.Duration(token.Value)
	if *d = Duration(parsed); err != nil {
		return fmt.Errorf("line %d: %w", token.Position.Line, err)
	}
	return nil
}

// rate is what one unit of a currency is worth.
type rate bidding.Money

func (r *rate) UnmarshalYAML(node ast.Node) error {
	token := node.GetToken()
	worth, err := bidding.ParseMoney(token.Value)
	if *r = rate(worth); err != nil || worth.Currency == "" {
		return msg.WantExchangeRate.With()
	}
	return nil
}

// Local is the account, and the provider, that is this computer. It always exists.
const Local = "local"

type file struct {
	Version   int                 `yaml:"version"`
	Accounts  map[string]Account  `yaml:"accounts"`
	Notify    map[string]channel  `yaml:"notify"`
	Stores    map[string]store    `yaml:"stores"`
	Defaults  job.Keys            `yaml:"defaults"`
	Rates     map[string]rate     `yaml:"exchange_rates"`
	Schedules map[string]Schedule `yaml:"schedules"`
	KeepAwake *bool               `yaml:"keep_awake"`
}

// Config is the loaded file. ${VARIABLES} are looked up when an entry is used,
// so that one that is unset hinders only what needs it.
type Config struct {
	// Path is absolute. The file need not exist.
	Path string

	outline  yamlfile.Outline
	mistakes map[entryID]error

	file   file
	getenv func(string) string
	store  login.Store
	// logins are those of the store that are in force.
	logins map[string]login.Login
}

// Load reads the file at path. One that is optional may be missing.
// A driver's token variable makes an account if the file has none of that driver.
func Load(path string, optional bool, drivers provider.Registry, getenv func(string) string) (*Config, error) {
	c := &Config{getenv: getenv}
	var err error
	if c.Path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	err = c.read(path, drivers)
	if c.file.Version > format {
		err = msg.OtherVersion.With("version", format)
	}
	if err != nil && (!optional || !errors.Is(err, fs.ErrNotExist)) {
		return nil, msg.BadFile.With("file", path, "detail", err)
	}

	if c.file.Accounts == nil {
		c.file.Accounts = map[string]Account{}
	}
	if _, own := c.file.Accounts[Local]; !own {
		c.file.Accounts[Local] = Account{Provider: Local}
	}
	for _, driver := range drivers.Drivers {
		if driver.TokenEnv != "" && getenv(driver.TokenEnv) != "" {
			c.useVariable(driver)
		}
	}
	return c, nil
}

// useVariable gives a driver's token variable to the account named after it, if that has no token. It may make that account.
func (c *Config) useVariable(driver provider.Driver) {
	account, taken := c.file.Accounts[driver.Name]
	if !taken && len(c.AccountsAt(driver.Name)) == 0 {
		account.Provider = driver.Name
	}
	if account.Provider == driver.Name && account.Token == "" && account.BaseURL == "" {
		account.Token = "${" + driver.TokenEnv + "}"
		c.file.Accounts[driver.Name] = account
	}
}

// Defaults are the job keys that apply where flags and job file are silent.
func (c *Config) Defaults() job.Keys { return c.file.Defaults }

// Rates are the user's exchange rates.
func (c *Config) Rates() bidding.Rates {
	rates := bidding.Rates{}
	for currency, worth := range c.file.Rates {
		rates[strings.ToUpper(currency)] = bidding.Money(worth)
	}
	return rates
}

// KeepAwake reports whether a hunt may keep this computer from sleeping.
func (c *Config) KeepAwake() bool { return c.file.KeepAwake == nil || *c.file.KeepAwake }

// AccountNames lists the accounts.
func (c *Config) AccountNames() []string { return slices.Sorted(maps.Keys(c.file.Accounts)) }

// ChannelNames lists the channels.
func (c *Config) ChannelNames() []string { return slices.Sorted(maps.Keys(c.file.Notify)) }

// StoreNames lists the stores.
func (c *Config) StoreNames() []string { return slices.Sorted(maps.Keys(c.file.Stores)) }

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
	return account, cmp.Or(err, c.expand("accounts."+name, &account.BaseURL, &account.SSHKey, &account.Password))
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

// ProviderOf returns an account's provider, without needing its variables.
func (c *Config) ProviderOf(name string) string { return c.file.Accounts[name].Provider }

func find[T any](c *Config, section string, entries map[string]T, name string) (T, error) {
	entry, ok := entries[name]
	if !ok {
		return entry, msg.NotConfigured.With("name", name, "section", section, "file", c.Path,
			"near", suggest.Near(name, slices.Collect(maps.Keys(entries))))
	}
	return entry, c.mistakes[entryID{section, name}]
}

var variable = regexp.MustCompile(`\$\{(\w+)\}`)

func (c *Config) expand(entry string, fields ...*string) (err error) {
	for _, field := range fields {
		*field = variable.ReplaceAllStringFunc(*field, func(reference string) string {
			name := reference[2 : len(reference)-1]
			value := c.getenv(name)
			if value == "" && err == nil {
				err = msg.VariableUnset.With("entry", entry, "name", name)
			}
			return value
		})
	}
	return err
}
