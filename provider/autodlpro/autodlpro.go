// Package autodlpro drives Instance Pro, AutoDL's official API, with the developer token.
// It has no stock query and no quote; docs/reference/markets.md says what follows from that.
package autodlpro

import (
	"context"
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

// Driver returns the driver `autodl-pro`. Its options are specs, further ids of cards, and cuda, the least that a host must support.
func Driver() provider.Driver {
	return provider.Driver{Name: "autodl-pro", TokenEnv: "AUTODL_PRO_TOKEN", Options: map[string]string{"specs": "", "cuda": ""}, Open: open}
}

const (
	defaultBaseURL = "https://api.autodl.com"
	prefix         = "/dev/instance/pro"
)

type pro struct {
	autodlapi.Client
	specs []spec
	// cuda is the least that a host's driver must support.
	cuda      cudaVersion
	snapshots sync.Map // instance id → snapshot
}

var (
	_ provider.Starter  = (*pro)(nil)
	_ provider.Releaser = (*pro)(nil)
	_ provider.Wallet   = (*pro)(nil)
)

var cudaSyntax = regexp.MustCompile(`^1\d\.\d$`)

func open(config provider.Config) (provider.Provider, error) {
	client, err := autodlapi.Open(config, defaultBaseURL)
	if err != nil {
		return nil, err
	}
	p := &pro{Client: client, specs: specsWith(config.Options["specs"]), cuda: defaultImageCUDA}
	if cuda := config.Options["cuda"]; cudaSyntax.MatchString(cuda) {
		digits, _ := strconv.Atoi(strings.Replace(cuda, ".", "", 1)) // cannot fail: the syntax has been checked
		p.cuda = cudaVersion(digits)
	} else if cuda != "" {
		return nil, provider.Wrap(provider.ErrRefused, msg.BadCUDAOption.With("value", cuda))
	}
	return p, nil
}

var containerName = regexp.MustCompile(`^autodl-pro-[0-9a-f]{12}$`)

func (*pro) Traits() provider.Traits {
	traits := autodlapi.Container(containerName)
	traits.Pooled, traits.Blind = true, true
	traits.DiskLasts = 15 * 24 * time.Hour // one source says 60 days, and a warning is of use only before the shorter
	traits.DiskBytes, traits.MinDiskBytes = systemDiskGB<<30, systemDiskGB<<30
	return traits
}

func (p *pro) Balance(ctx context.Context) (bidding.Money, error) {
	return p.Funds(ctx, "/dev/wallet/balance", struct{}{})
}
