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
	Options map[string]string
	// AnyOptions is set if Config.Options may have other keys too, which are passed on as they were written.
	AnyOptions bool
	// A market has Open and a batch queue OpenScheduler. Neither makes a request.
	// Open's error is ErrCredentials for a token that cannot be right, and ErrRefused for such an option.
	Open          func(Config) (Provider, error)
	OpenScheduler func(Runner) Scheduler
}

// Config is what a driver is handed.
type Config struct {
	// Token is as the user gave it, perhaps in quotes or after "Bearer ".
	Token Secret
	// BaseURL, a scheme and host, replaces the place's own.
	BaseURL string
	// HTTP charges each request to the account's rate limit and bounds its time. A driver that speaks HTTP requires it.
	HTTP *http.Client
	// Charge waits for a place within that limit, for a request that does not go through HTTP. It may be nil.
	Charge func(context.Context) error
	// Trace, if set, records such a request for a bug report. It takes the secrets out itself.
	Trace func(began time.Time, request, reply []byte, err error)
	// Options are the account's settings that only this driver knows.
	Options map[string]string
	// Cache may be nil.
	Cache Cache
}

// Cache keeps slowly changing catalogues between commands, to save requests.
// It is one account's, is safe for concurrent use, and may forget anything at any time.
type Cache interface {
	Get(key string) (value []byte, ok bool)
	Put(key string, value []byte)
}
