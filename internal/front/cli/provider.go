package cli

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/drivers"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/plugin"
)

// wrongToken is valid nowhere.
const wrongToken = "snipe-check-wrong-token"

func (a *app) providerCommand() *cobra.Command {
	var types []string
	check := &cobra.Command{
		Use: "check NAME", Short: "Test a plug-in or an account's driver, ordering and changing nothing", Args: cobra.ExactArgs(1),
		Example: "  snipe provider check mycloud --type 4090",
		RunE:    func(cmd *cobra.Command, args []string) error { return a.checkProvider(cmd.Context(), args[0], types) },
	}
	check.Flags().StringSliceVar(&types, "type", nil, "the GPU `models` to look for (default: any)")
	list := &cobra.Command{
		Use: "list", Short: "Show the built-in providers and the plug-ins on the PATH", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return a.listProviders() },
	}
	return parent("provider", "Work with providers and plug-ins", list, check)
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

// providerRow is a provider in `snipe provider list --json`.
type providerRow struct {
	Name string `json:"name"`
	// Path is set for a plug-in.
	Path      string       `json:"path,omitempty"`
	Abilities []string     `json:"abilities"`
	Problem   *msg.Message `json:"problem,omitempty"`
}

func (a *app) listProviders() error {
	var found []providerRow
	for _, name := range drivers.Builtin().Names() {
		found = append(found, providerRow{Name: name})
	}
	for _, name := range plugin.Names() {
		path, _ := plugin.Find(name)
		found = append(found, providerRow{Name: name, Path: path})
	}
	var opening sync.WaitGroup
	for i := range found {
		opening.Go(func() { a.describe(&found[i]) })
	}
	opening.Wait()

	var rows [][]any
	for _, row := range found {
		last := cmp.Or(msg.Format(row.Abilities), "-")
		if row.Problem != nil {
			last = row.Problem.In(a.printer.Lang)
		}
		rows = append(rows, []any{row.Name, cmp.Or(row.Path, msg.ProviderBuiltIn.With().In(a.printer.Lang)), last})
	}
	return a.listing(found, msg.ProvidersHeader.With(), rows, nil)
}

// describe opens a driver with no account, which makes no request.
func (a *app) describe(row *providerRow) {
	row.Abilities = []string{}
	driver, _ := a.drivers.Find(row.Name)
	switch {
	case row.Path != "" && drivers.Reserved(row.Name):
		row.Problem = msg.PluginShadowed.With()
	case driver.Open == nil:
		row.Abilities = []string{"queue"}
	default:
		if opened, err := openBare(driver); err != nil {
			row.Problem = msg.From((&account.Account{Name: row.Name}).Explain(err))
		} else {
			row.Abilities = abilitiesOf(opened)
		}
	}
}

// openBare makes up options only for a driver that needs more than a token: any other might refuse their values.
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
