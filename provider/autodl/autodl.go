// Package autodl drives the API behind AutoDL's web console, with the browser's login token.
// That API is unofficial; docs/autodl.md says what is known of it and what is not.
package autodl

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/go-resty/resty/v2"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/provider"
)

// Driver returns the driver `autodl`.
func Driver() provider.Driver {
	return provider.Driver{Name: "autodl", TokenEnv: "AUTODL_TOKEN", Open: open}
}

const (
	defaultBaseURL = "https://www.autodl.com"
	currency       = "CNY"
	pageSize       = 100
)

type console struct {
	client *resty.Client
	token  string
	cache  provider.Cache

	// hostPrices remembers each host's list price per GPU: see pricePerGPU.
	hostPrices sync.Map // machine id → milliYuan
}

var (
	_ provider.Starter    = (*console)(nil)
	_ provider.CPUStarter = (*console)(nil)
	_ provider.Expirer    = (*console)(nil)
	_ provider.Releaser   = (*console)(nil)
	_ provider.Timer      = (*console)(nil)
	_ provider.Wallet     = (*console)(nil)
)

func open(config provider.Config) (provider.Provider, error) {
	// Tokens are copied out of a browser, often with quotes or a scheme that AutoDL does not use.
	token := strings.TrimPrefix(strings.Trim(string(config.Token), "\"' \t\r\n"), "Bearer ")
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, &provider.Error{Kind: provider.ErrCredentials, Detail: "the token is empty or has stray characters"}
	}
	if config.HTTP == nil {
		return nil, errors.New("autodl: Config.HTTP is nil")
	}
	httpClient := *config.HTTP
	// Following a redirect would send an order twice.
	httpClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client := resty.NewWithClient(&httpClient).
		SetBaseURL(strings.TrimRight(cmp.Or(config.BaseURL, defaultBaseURL), "/")+"/api/v1").
		SetHeader("Authorization", token).
		SetHeader("User-Agent", "snipe").
		SetResponseBodyLimit(maxReplyBytes)
	return &console{client: client, token: token, cache: config.Cache}, nil
}

var containerName = regexp.MustCompile(`^autodl-container-[0-9a-z]{10}-[0-9a-f]{8}$`)

func (*console) Traits() provider.Traits {
	return provider.Traits{
		Currency:      currency,
		DataDir:       "autodl-tmp",
		CondaDir:      "miniconda3",
		SharedDir:     "/root/autodl-fs",
		Shutdown:      "/usr/bin/shutdown",
		Hostname:      containerName,
		MultiGPUFunds: milliYuan(10_000).money(),
		DiskLasts:     15 * 24 * time.Hour,
	}
}

// Expires reads the claim exp of a token that is a JWT. Checking its signature is the market's business.
func (c *console) Expires() time.Time {
	parts := strings.Split(c.token, ".")
	if len(parts) != 3 {
		return time.Time{}
	}
	var claims struct {
		Expires float64 `json:"exp"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	if err != nil || json.Unmarshal(payload, &claims) != nil || claims.Expires <= 0 || claims.Expires > math.MaxUint32 {
		return time.Time{}
	}
	return time.Unix(int64(claims.Expires), 0)
}

// Balance counts vouchers, which pay for GPU time like cash.
func (c *console) Balance(ctx context.Context) (bidding.Money, error) {
	var wallet struct {
		Assets   *milliYuan `json:"assets"`
		Vouchers milliYuan  `json:"voucher_balance"`
	}
	if err := c.read(ctx, "/wallet/balance?charge_type=payg", nil, &wallet); err != nil {
		return bidding.Money{}, err
	}
	if wallet.Assets == nil {
		return bidding.Money{}, &provider.Error{Kind: provider.ErrUnavailable, Detail: "the wallet's reply has no balance"}
	}
	return (*wallet.Assets + wallet.Vouchers).money(), nil
}

// milliYuan is AutoDL's unit of money.
type milliYuan int64

func (m milliYuan) money() bidding.Money {
	return bidding.Money{Amount: bidding.Decimal(m) * bidding.One / 1000, Currency: currency}
}
