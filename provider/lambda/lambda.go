// Package lambda drives the API of Lambda's cloud, whose virtual machines cannot be stopped, only deleted.
// docs/contributing/adding-a-market.md says what is known of that API and what is not.
package lambda

import (
	"time"

	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

// Driver returns the driver `lambda`.
func Driver() provider.Driver {
	return provider.Driver{Name: "lambda", TokenEnv: "LAMBDA_API_KEY", Open: open}
}

const (
	defaultBaseURL = "https://cloud.lambda.com"
	currency       = "USD"
)

type account struct{ client *wire.Client }

func open(config provider.Config) (provider.Provider, error) {
	client, err := wire.Open(config, defaultBaseURL)
	if err != nil {
		return nil, err
	}
	client.SetHeader("Authorization", "Bearer "+client.Token)
	return &account{client}, nil
}

// Traits has no Shutdown: a machine that halts itself is not known to stop billing.
func (*account) Traits() provider.Traits {
	return provider.Traits{
		Currency: currency, Pooled: true, StopErases: true, KeyAtOrder: true, OrderGap: 12 * time.Second,
		BootTime: 35 * time.Minute, // one of eight cards has been seen to take 25
	}
}
