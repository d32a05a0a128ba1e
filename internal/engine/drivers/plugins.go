package drivers

import (
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/plugin"
)

// All returns the built-in drivers, and behind them the plug-ins on the PATH, also those that are put there later.
func All() provider.Registry {
	return provider.Registry{Drivers: Builtin().Drivers, Lookup: func(name string) (provider.Driver, bool) {
		if Reserved(name) {
			return provider.Driver{}, false
		}
		path, found := plugin.Find(name)
		if !found {
			return provider.Driver{}, false
		}
		return plugin.Driver(name, plugin.Executable(path)), true
	}}
}

// Reserved reports whether a provider's name is snipe's own, which no plug-in can take.
func Reserved(name string) bool {
	_, builtin := Builtin().Find(name)
	return builtin || name == "host" || name == "local"
}
