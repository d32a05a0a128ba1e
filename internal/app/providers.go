package app

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/drivers"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/plugin"
)

// Providers are the built-in drivers and the plug-ins.
type Providers struct{ app *App }

// Providers returns those of the options.
func (a *App) Providers() Providers { return Providers{a} }

// IsMarket reports whether a provider of that name rents machines.
func (p Providers) IsMarket(name string) bool {
	driver, _ := p.app.options.Drivers.Find(name)
	return driver.Open != nil
}

// Markets names the providers that rent machines.
func (p Providers) Markets() []string {
	return slices.DeleteFunc(p.app.options.Drivers.Names(), func(name string) bool { return !p.IsMarket(name) })
}

// TokenVariables names the variables that the built-in drivers take a token from.
func (p Providers) TokenVariables() (names []string) {
	for _, driver := range p.app.options.Drivers.Drivers {
		if driver.TokenEnv != "" {
			names = append(names, driver.TokenEnv)
		}
	}
	return names
}

// ProviderInfo is a provider. Its JSON is that of `snipe provider list --json`.
type ProviderInfo struct {
	Name string `json:"name"`
	// Path is set for a plug-in.
	Path      string       `json:"path,omitempty"`
	Abilities []string     `json:"abilities"`
	Problem   *msg.Message `json:"problem,omitempty"`
}

// List describes the built-in providers and the plug-ins on the PATH. It makes no request.
func (p Providers) List() (found []ProviderInfo) {
	for _, name := range drivers.Builtin().Names() {
		found = append(found, ProviderInfo{Name: name})
	}
	for _, name := range plugin.Names() {
		path, _ := plugin.Find(name)
		found = append(found, ProviderInfo{Name: name, Path: path})
	}
	var opening sync.WaitGroup
	for i := range found {
		opening.Go(func() { p.describe(&found[i]) })
	}
	opening.Wait()
	return found
}

// describe opens a driver with no account, which makes no request.
func (p Providers) describe(info *ProviderInfo) {
	info.Abilities = []string{}
	driver, _ := p.app.options.Drivers.Find(info.Name)
	switch {
	case info.Path != "" && drivers.Reserved(info.Name):
		info.Problem = msg.PluginShadowed.With()
	case driver.Open == nil:
		info.Abilities = []string{"queue"}
	default:
		if opened, err := openBare(driver); err != nil {
			info.Problem = msg.From((&account.Account{Name: info.Name}).Explain(err))
		} else {
			info.Abilities = abilitiesOf(opened)
		}
	}
}

// wrongToken is valid nowhere.
const wrongToken = "snipe-check-wrong-token"

// openBare opens a driver with a wrong token.
// It makes up options only if the driver demands more credentials, because another driver might refuse the made-up values.
func openBare(driver provider.Driver) (provider.Provider, error) {
	bare := provider.Config{Token: wrongToken, HTTP: &http.Client{}, Options: map[string]string{}}
	opened, err := driver.Open(bare)
	if !errors.Is(err, provider.ErrCredentials) {
		return opened, err
	}
	for key, variable := range driver.Options {
		if variable != "" {
			bare.Options[key] = wrongToken
		}
	}
	return driver.Open(bare)
}

// abilitiesOf names them as the plug-ins' protocol does.
func abilitiesOf(p provider.Provider) []string {
	all := map[string]bool{
		"start": provider.Has[provider.Starter](p), "start_without_gpu": provider.Has[provider.CPUStarter](p), "release": provider.Has[provider.Releaser](p),
		"stop_at": provider.Has[provider.Timer](p), "balance": provider.Has[provider.Wallet](p), "install_key": provider.Has[provider.KeyInstaller](p),
		"spot": provider.Has[provider.Bidder](p) || p.Traits().Discount != nil,
	}
	maps.DeleteFunc(all, func(_ string, has bool) bool { return !has })
	return append([]string{}, slices.Sorted(maps.Keys(all))...)
}
