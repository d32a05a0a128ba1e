// Package runpod drives version 2 of RunPod's REST API, which rents containers on demand.
// docs/contributing/adding-a-market.md says what is known of that API and what is not.
package runpod

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

// Driver returns the driver `runpod`. Its option cloud is secure, the default, or community.
func Driver() provider.Driver {
	return provider.Driver{Name: "runpod", TokenEnv: "RUNPOD_API_KEY", Options: map[string]string{"cloud": ""}, Open: open}
}

const (
	defaultBaseURL = "https://api.runpod.io"
	// A pod's volume is mounted at volumeDir in the login's home.
	home, volumeDir = "/root/", "workspace"
)

// cloud is one of the market's two tiers, as the wire spells it.
type cloud string

const (
	secure    cloud = "SECURE"
	community cloud = "COMMUNITY"
)

type account struct {
	client *wire.Client
	cloud  cloud
}

var (
	_ provider.Starter     = (*account)(nil)
	_ provider.Releaser    = (*account)(nil)
	_ provider.SelfStopper = (*account)(nil)
	_ provider.Wallet      = (*account)(nil)
)

func open(config provider.Config) (provider.Provider, error) {
	tier := cmp.Or(cloud(strings.ToUpper(config.Options["cloud"])), secure)
	if tier != secure && tier != community {
		return nil, provider.Wrap(provider.ErrRefused, msg.BadCloudOption.With("value", config.Options["cloud"]))
	}
	client, err := wire.Open(config, defaultBaseURL)
	if err != nil {
		return nil, err
	}
	client.SetHeader("Authorization", "Bearer "+client.Token)
	return &account{client, tier}, nil
}

func (*account) Traits() provider.Traits {
	return provider.Traits{
		Currency: currency, DataDir: volumeDir, Ephemeral: true, Pooled: true, KeyAtOrder: true,
		DiskBytes: defaultVolumeGB << 30, MinDiskBytes: leastVolumeGB << 30,
		BootTime: 20 * time.Minute, // the host may have to pull the image
	}
}

// Balance needs a scope that a key for renting may lack, and means nothing on an account that pays afterwards.
func (a *account) Balance(ctx context.Context) (bidding.Money, error) {
	reply, err := a.client.Do(a.client.R().SetContext(ctx), http.MethodGet, "/v2/billing/balance", wire.Reads)
	if err != nil {
		return bidding.Money{}, err
	}
	if status := reply.StatusCode(); status == http.StatusForbidden || status == http.StatusNotFound {
		return bidding.Money{}, nil
	}
	var funds wallet
	if err := a.read(reply, &funds); err != nil {
		return bidding.Money{}, err
	}
	if funds.Amount == nil || *funds.Amount <= 0 && funds.Mode != "PREPAID" {
		return bidding.Money{}, nil
	}
	return funds.Amount.money(), nil
}

type wallet struct {
	Amount *dollars `json:"balanceAmount"`
	Mode   string   `json:"billingMode"`
}

// The names of its fields have one source, and a wrong guess must not keep anyone from renting.
func (*wallet) whole() bool { return true }
