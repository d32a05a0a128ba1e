package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

func defaultConfigPath() string {
	dir, _ := os.UserConfigDir() // without a home folder it is looked for here
	return filepath.Join(dir, "snipe", "config.yaml")
}

// loadConfig loads the file that --config names, else the given one, else the usual one.
func (a *app) loadConfig(path string) (*config.Config, error) {
	path = cmp.Or(a.configPath, path, a.getenv("SNIPE_CONFIG"), defaultConfigPath())
	return a.loadConfigAt(path, a.configPath == "" && (path == usualConfigPath() || path == defaultConfigPath()))
}

func (a *app) loadConfigAt(path string, optional bool) (*config.Config, error) {
	cfg, err := config.Load(path, optional, a.drivers, a.getenv)
	if err != nil {
		return nil, err
	}
	if logins, err := a.logins(); err == nil { // without a state folder there are none
		return cfg, cfg.UseLogins(logins)
	}
	return cfg, nil
}

// usualConfigPath is the default as the ledger has it.
func usualConfigPath() string {
	path, _ := filepath.Abs(defaultConfigPath()) // then no path is the usual one
	return path
}

func (a *app) stateDir() (string, error) {
	if dir := cmp.Or(a.home, a.getenv("SNIPE_HOME")); dir != "" {
		return filepath.Abs(dir)
	}
	base, err := os.UserHomeDir()
	switch {
	case runtime.GOOS == "windows":
		base, err = os.UserCacheDir() // %LocalAppData%, which does not roam
	case runtime.GOOS == "darwin":
		base, err = os.UserConfigDir()
	case a.getenv("XDG_STATE_HOME") != "":
		base, err = a.getenv("XDG_STATE_HOME"), nil
	default:
		base = filepath.Join(base, ".local", "state")
	}
	if err != nil {
		return "", msg.LedgerUnusable.With("dir", "~", "detail", err)
	}
	return filepath.Join(base, "snipe"), nil
}
