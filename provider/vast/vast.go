// Package vast drives the API of Vast.ai, a market that rents on demand and by bidding.
// docs/contributing/adding-a-market.md says what is known of that API and what is not.
package vast

import (
	"cmp"
	"context"
	"net/http"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

// Driver returns the driver `vast`.
func Driver() provider.Driver {
	return provider.Driver{Name: "vast", TokenEnv: "VAST_API_KEY", Open: open}
}

const defaultBaseURL = "https://console.vast.ai"

type account struct {
	client   *wire.Client
	restarts restarts
}

var (
	_ provider.Starter      = (*account)(nil)
	_ provider.Releaser     = (*account)(nil)
	_ provider.Bidder       = (*account)(nil)
	_ provider.KeyInstaller = (*account)(nil)
	_ provider.SelfStopper  = (*account)(nil)
	_ provider.Wallet       = (*account)(nil)
)

func open(config provider.Config) (provider.Provider, error) {
	client, err := wire.Open(config, defaultBaseURL)
	if err != nil {
		return nil, err
	}
	client.SetAuthToken(client.Token)
	return &account{client: client}, nil
}

func (*account) Traits() provider.Traits {
	return provider.Traits{Currency: currency, Wakes: true, BootScript: bootScript, DiskBytes: defaultDiskGB << 30}
}

// Balance takes the larger of credit and balance. Which of them pays is not known, and an order
// without funds is only refused, whereas too low a figure would bar an account that can pay.
func (a *account) Balance(ctx context.Context) (bidding.Money, error) {
	var user struct {
		Credit  *dollars `json:"credit"`
		Balance *dollars `json:"balance"`
	}
	if err := a.read(ctx, http.MethodGet, "/api/v0/users/current", nil, &user, func() bool { return user.Credit != nil || user.Balance != nil }); err != nil {
		return bidding.Money{}, err
	}
	return max(*cmp.Or(user.Credit, user.Balance), *cmp.Or(user.Balance, user.Credit)).money(), nil
}
