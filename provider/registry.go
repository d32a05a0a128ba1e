package provider

import (
	"context"
	"net/http"
	"time"
)

// Driver opens accounts at one kind of place.
type Driver struct {
	// Name is the value of `provider:` in an account's configuration.
	Name string
	// TokenEnv is the variable that, alone, makes an account called Name.
	TokenEnv string
	// Options are the keys that Config.Options may have, each with the variable that stands in for it, or "".
	// Nil allows none, and the key "*" any.
	Options map[string]string
	// A market has Open and a batch queue OpenScheduler. Neither makes a request.
	Open          func(Config) (Provider, error)
	OpenScheduler func(Runner) Scheduler
	// Lookup, in an entry with nothing else, stands for the drivers that are found while the program runs.
	Lookup func(name string) (Driver, bool)
}

// Config is what a driver is handed.
type Config struct {
	Token Secret
	// BaseURL, a scheme and host, replaces the place's own.
	BaseURL string
	// HTTP charges each request to the account's budget and bounds its time.
	HTTP *http.Client
	// Charge waits for a place in that budget, for a request that does not go through HTTP. It may be nil.
	Charge func(context.Context) error
	// Trace, if set, records such a request for a bug report. It takes the secrets out itself.
	Trace func(began time.Time, request, reply []byte, err error)
	// Options are the account's settings that only this driver knows.
	Options map[string]string
	// Cache may be nil.
	Cache Cache
}

// Cache keeps slowly changing catalogues between commands, to spare the request budget.
// It may forget anything at any time.
type Cache interface {
	Get(key string) (value []byte, ok bool)
	Put(key string, value []byte)
}

// Registry is the set of drivers in a program.
type Registry []Driver

// Find returns the first driver of that name.
func (r Registry) Find(name string) (Driver, bool) {
	for _, d := range r {
		if d.Lookup == nil && d.Name == name {
			return d, true
		} else if d.Lookup != nil {
			if found, ok := d.Lookup(name); ok {
				return found, true
			}
		}
	}
	return Driver{}, false
}

// Names lists the drivers, but for those that have to be looked up.
func (r Registry) Names() (names []string) {
	for _, d := range r {
		if d.Lookup == nil {
			names = append(names, d.Name)
		}
	}
	return names
}
