// Package config reads the configuration file: accounts, chat channels, stores, defaults and schedules.
package config

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/goccy/go-yaml/ast"

	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/base/yamlfile"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/login"
	"github.com/gpu-snipe/snipe/provider"
)

const format = 1

// Duration is a length of time in the file.
type Duration time.Duration

// UnmarshalYAML implements [yaml.NodeUnmarshaler].
func (d *Duration) UnmarshalYAML(node ast.Node) error {
	parsed, err := units.Duration(node.GetToken().Value)
	*d = Duration(parsed)
	return err
}

type file struct {
	Version   int                 `yaml:"version"`
	Accounts  map[string]Account  `yaml:"accounts"`
	Notify    map[string]channel  `yaml:"notify"`
	Stores    map[string]store    `yaml:"stores"`
	Defaults  job.Keys            `yaml:"defaults"`
	Rates     map[string]rate     `yaml:"exchange_rates"`
	Schedules map[string]Schedule `yaml:"schedules"`
	Jobs      map[string]JobRef   `yaml:"jobs"`
	Rights    map[string]rights   `yaml:"rights"`
	Limits    limits              `yaml:"limits"`
	KeepAwake *bool               `yaml:"keep_awake"`
}

// Config is the loaded file. ${VARIABLES} are looked up when an entry is used,
// so that one that is unset hinders only what needs it.
type Config struct {
	// Path is absolute. The file need not exist.
	Path string

	outline  yamlfile.Outline
	mistakes map[entryID]error

	file     file
	getenv   func(string) string
	store    login.Store
	botsPath string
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

// Defaults are the job keys that apply where flags and job file are silent.
func (c *Config) Defaults() job.Keys { return c.file.Defaults }

// KeepAwake reports whether a hunt may keep this computer from sleeping.
func (c *Config) KeepAwake() bool { return c.file.KeepAwake == nil || *c.file.KeepAwake }

func find[T any](c *Config, section string, entries map[string]T, name string) (T, error) {
	entry, ok := entries[name]
	if !ok {
		return entry, msg.NotConfigured.With("name", name, "section", section, "file", c.Path,
			"near", suggest.Near(name, slices.Collect(maps.Keys(entries))))
	}
	return entry, c.mistakes[entryID{section, name}]
}

// localPath takes a relative path to start at the file's folder: a daemon or a resumed run may be anywhere.
func (c *Config) localPath(path string) string {
	if path == "" {
		return ""
	}
	return job.LocalPath(filepath.Dir(c.Path), path)
}
