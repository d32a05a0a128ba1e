// Package vast drives the API of Vast.ai, a market that rents on demand and by bidding.
// docs/vast.md says what is known of that API and what is not.
package vast

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/go-resty/resty/v2"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/provider"
)

// Driver returns the driver `vast`.
func Driver() provider.Driver {
	return provider.Driver{Name: "vast", TokenEnv: "VAST_API_KEY", Open: open}
}

const defaultBaseURL = "https://console.vast.ai"

type account struct {
	client  *resty.Client
	baseURL string
	token   string
	cache   provider.Cache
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
	token := strings.TrimPrefix(strings.Trim(string(config.Token), "\"' \t\r\n"), "Bearer ")
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, provider.Errorf(provider.ErrCredentials, "the key is empty or has stray characters")
	}
	if config.HTTP == nil {
		return nil, errors.New("vast: Config.HTTP is nil")
	}
	httpClient := *config.HTTP
	// Following a redirect would send an order twice.
	httpClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	baseURL := strings.TrimRight(cmp.Or(config.BaseURL, defaultBaseURL), "/")
	client := resty.NewWithClient(&httpClient).
		SetBaseURL(baseURL).
		SetHeader("Authorization", "Bearer "+token).
		SetHeader("User-Agent", "snipe").
		SetResponseBodyLimit(maxReplyBytes)
	return &account{client: client, baseURL: baseURL, token: token, cache: config.Cache}, nil
}

func (*account) Traits() provider.Traits {
	return provider.Traits{Currency: currency, Wakes: true, BootScript: bootScript}
}

// Balance takes the larger of credit and balance. Which of them pays is not known, and an order
// without funds is only refused, whereas too low a figure would bar an account that can pay.
func (a *account) Balance(ctx context.Context) (bidding.Money, error) {
	var user struct {
		Credit  *dollars `json:"credit"`
		Balance *dollars `json:"balance"`
	}
	if err := a.call(ctx, reads, http.MethodGet, "/api/v0/users/current", nil, &user); err != nil {
		return bidding.Money{}, err
	}
	if user.Credit == nil && user.Balance == nil {
		return bidding.Money{}, provider.Errorf(provider.ErrUnavailable, "the account's reply has no balance")
	}
	return max(*cmp.Or(user.Credit, user.Balance), *cmp.Or(user.Balance, user.Credit)).money(), nil
}
