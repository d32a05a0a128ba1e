// Package autodl drives the API behind AutoDL's web console, with the browser's login token.
// That API is unofficial; docs/contributing/adding-a-market.md says what is known of it and what is not.
package autodl

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/autodlapi"
)

// Driver returns the driver `autodl`. Its option sub_account says that the token is a sub-account's.
func Driver() provider.Driver {
	return provider.Driver{Name: "autodl", TokenEnv: "AUTODL_TOKEN", Options: map[string]string{"sub_account": "AUTODL_SUB_ACCOUNT"}, Open: open}
}

const defaultBaseURL = "https://www.autodl.com"

type console struct {
	autodlapi.Client
	cache      provider.Cache
	subAccount bool

	// hostPrices remembers each host's list price per GPU: see pricePerGPU.
	hostPrices sync.Map // machine id → autodlapi.MilliYuan
}

var (
	_ provider.Partial    = (*console)(nil)
	_ provider.Starter    = (*console)(nil)
	_ provider.CPUStarter = (*console)(nil)
	_ provider.Cloner     = (*console)(nil)
	_ provider.Expirer    = (*console)(nil)
	_ provider.Releaser   = (*console)(nil)
	_ provider.Timer      = (*console)(nil)
	_ provider.Wallet     = (*console)(nil)
)

func open(config provider.Config) (provider.Provider, error) {
	client, err := autodlapi.Open(config, defaultBaseURL)
	if err != nil {
		return nil, err
	}
	c := &console{Client: client, cache: config.Cache}
	if c.subAccount, err = strconv.ParseBool(cmp.Or(config.Options["sub_account"], "false")); err != nil {
		return nil, provider.Wrap(provider.ErrRefused, msg.SubAccountNotBool.With())
	}
	c.IfDenied = "(a sub-account's token needs the option sub_account: true)"
	if c.subAccount {
		c.IfDenied = "(ask the main account for the permission, or drop the option sub_account if this is one)"
		c.SetBaseURL(c.BaseURL + "/sub_user")
	}
	return c, nil
}

// Lacks hides the wallet of a sub-account, which may have no right to read it.
func (c *console) Lacks(ability any) bool {
	_, wallet := ability.(*provider.Wallet)
	return wallet && c.subAccount
}

var containerName = regexp.MustCompile(`^autodl-container-[0-9a-z]{10}-[0-9a-f]{8}$`)

func (*console) Traits() provider.Traits {
	traits := autodlapi.Container(containerName)
	traits.DataDir, traits.SharedDir = "autodl-tmp", "/root/autodl-fs"
	traits.MultiGPUFunds, traits.DiskLasts = autodlapi.MilliYuan(10_000).Money(), 15*24*time.Hour
	traits.DiskBytes, traits.MinDiskBytes = freeDataDisk, freeDataDisk
	traits.ListingLag = 12 * time.Second
	return traits
}

// Expires reads the field exp of a token that is a JWT. Checking its signature is the market's business.
func (c *console) Expires() time.Time {
	parts := strings.Split(c.Token, ".")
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

func (c *console) Balance(ctx context.Context) (bidding.Money, error) {
	return c.Funds(ctx, "/wallet/balance?charge_type=payg", nil)
}
