package app

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/internal/state/login"
)

// DefaultConfigPath is where the configuration is unless the user names another file.
func DefaultConfigPath() string {
	dir, _ := os.UserConfigDir() // without a home folder, the path is relative to the working folder
	return filepath.Join(dir, "snipe", "config.yaml")
}

// ConfigPath is the configuration file in force, which need not exist.
func (a *App) ConfigPath() string {
	return cmp.Or(a.options.ConfigPath, a.options.Getenv("SNIPE_CONFIG"), DefaultConfigPath())
}

// Config loads the configuration in force.
func (a *App) Config() (*config.Config, error) { return a.runConfig("") }

// runConfig loads the file that a run began with, unless the options name another. The empty path is the one in force.
func (a *App) runConfig(path string) (*config.Config, error) {
	if a.options.ConfigPath != "" {
		return a.loadConfig(a.options.ConfigPath, false)
	}
	path = cmp.Or(path, a.ConfigPath())
	return a.loadConfig(path, isDefaultConfig(path))
}

// ConfigAt loads that file whatever the options name. The empty path is the one in force.
func (a *App) ConfigAt(path string) (*config.Config, error) {
	if path == "" {
		return a.Config()
	}
	return a.loadConfig(path, isDefaultConfig(path))
}

// isDefaultConfig also knows the default by its absolute path, which is how the ledger has it.
func isDefaultConfig(path string) bool {
	absolute, err := filepath.Abs(DefaultConfigPath())
	return path == DefaultConfigPath() || err == nil && path == absolute
}

func (a *App) loadConfig(path string, mayBeMissing bool) (*config.Config, error) {
	cfg, err := config.Load(path, mayBeMissing, a.options.Drivers, a.options.Getenv)
	if err != nil {
		return nil, err
	}
	home, homeErr := a.StateDir()
	if homeErr == nil { // without a state folder there are no logins
		err = cmp.Or(cfg.UseLogins(login.In(home)), cfg.UseBots(login.BotsIn(home)))
	}
	return cfg, err
}

// StateDir returns the folder of the ledger, the logs and the logins. It does not create it.
func (a *App) StateDir() (string, error) {
	if dir := cmp.Or(a.options.Home, a.options.Getenv("SNIPE_HOME")); dir != "" {
		return filepath.Abs(dir)
	}
	base, err := os.UserHomeDir()
	switch {
	case runtime.GOOS == "windows":
		base, err = os.UserCacheDir() // %LocalAppData%, which does not roam
	case runtime.GOOS == "darwin":
		base, err = os.UserConfigDir()
	case a.options.Getenv("XDG_STATE_HOME") != "":
		base, err = a.options.Getenv("XDG_STATE_HOME"), nil
	default:
		base = filepath.Join(base, ".local", "state")
	}
	if err != nil {
		return "", msg.LedgerUnusable.With("dir", "~", "detail", err)
	}
	return filepath.Join(base, "snipe"), nil
}
