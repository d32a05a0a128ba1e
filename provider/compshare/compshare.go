// Package compshare drives CompShare (优云智算) through its official API.
// docs/contributing/adding-a-market.md says what is known of it and what is not.
package compshare

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

// Driver returns the driver `compshare`. Its token is the private key, and its options are public_key and, optionally, project.
func Driver() provider.Driver {
	return provider.Driver{
		Name: "compshare", TokenEnv: "COMPSHARE_PRIVATE_KEY", Open: open,
		Options: map[string]string{"public_key": "COMPSHARE_PUBLIC_KEY", "project": "COMPSHARE_PROJECT_ID"},
	}
}

const (
	defaultBaseURL = "https://api.compshare.cn"
	currency       = "CNY"
	diskLasts      = 7 * 24 * time.Hour
)

// The ways of paying by the hour. An order that names neither buys a prepaid month.
const (
	postpay = "Postpay"
	spot    = "Spot"
)

type market struct {
	client             *wire.Client
	cache              provider.Cache
	publicKey, project string

	catalogues sync.Map // key → rows
	quoted     sync.Map // a product's key → yuan
	// products has what each instance was last seen to be. Every call about one needs its zone.
	products sync.Map // id → product
}

var (
	_ provider.Starter  = (*market)(nil)
	_ provider.Releaser = (*market)(nil)
	_ provider.Timer    = (*market)(nil)
)

func open(config provider.Config) (provider.Provider, error) {
	client, err := wire.Open(config, defaultBaseURL)
	if err != nil {
		return nil, err
	}
	m := &market{client: client, cache: config.Cache, publicKey: strings.TrimSpace(config.Options["public_key"]), project: strings.TrimSpace(config.Options["project"])}
	if m.publicKey == "" {
		return nil, provider.Wrap(provider.ErrCredentials, msg.PublicKeyMissing.With())
	}
	return m, nil
}

func (*market) Traits() provider.Traits {
	return provider.Traits{
		Currency: currency, Pooled: true, DiskLasts: diskLasts, TimerLead: 5 * time.Minute, DiskBytes: defaultDiskGB << 30,
		Discount: &provider.Discount{StopErases: true, NoTimer: true},
	}
}

// Models passes over a region that the market refuses to describe, unless it refuses all.
func (m *market) Models(ctx context.Context) (models []provider.Model, err error) {
	zones, err := m.zones(ctx)
	if err != nil {
		return nil, err
	}
	var failed failures
	for _, region := range regionsOf(zones) {
		types, err := m.machineTypes(ctx, region, postpay)
		// Any other failure is worth the caller's retry, or a model of that region would seem to be a typo.
		if _, refused := errors.AsType[retCodeError](err); err != nil && (!refused || hitsAllZones(err)) {
			return nil, err
		}
		failed.add(region, err)
		for _, t := range types {
			if !slices.ContainsFunc(models, func(known provider.Model) bool { return known.Name == t.Name }) {
				models = append(models, t.model())
			}
		}
	}
	if len(models) == 0 {
		return nil, failed.mildest()
	}
	return models, nil
}
