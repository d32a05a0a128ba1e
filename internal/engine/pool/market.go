package pool

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/base/home"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// market is a run's standing on one account that rents machines out.
type market struct {
	*account.Account
	// key logs in to its machines, if they take one.
	key     ssh.Signer
	keyFile string
	// uselessToken is the hash of the last new one that did not show the live machine.
	uselessToken string
	// fixedLimit is for the on-demand rentals of a run with a deadline.
	limit, fixedLimit *bidding.Limit

	// These are set by openHunt.
	models              []string
	refusals, refusedAt int // how many in a row, and at which look the last

	// existing are the ids in the latest listing, which was made at listedAt. voidAt is when an order last came to nothing.
	existing         []string
	listedAt, voidAt time.Time
}

// keyName is the file in the ledger's folder that has snipe's own key.
const keyName = "id_ed25519"

func (c *controller) openMarket(name string) (m *market, err error) {
	m = &market{}
	if m.Account, err = c.env.OpenAccount(c.config, name, c.aside); err != nil {
		return nil, err
	}
	if needsKey := provider.Has[provider.KeyInstaller](m.Provider) || m.traits().KeyAtOrder; m.Config.SSHKey != "" {
		m.keyFile = home.Expand(m.Config.SSHKey)
		m.key, err = remote.LoadKey(m.keyFile)
	} else if needsKey {
		m.keyFile = filepath.Join(c.env.Ledger.Home(), keyName)
		m.key, err = remote.OwnKey(m.keyFile)
	}
	if err != nil {
		return nil, msg.BadSSHKey.With("account", name, "detail", err)
	}
	return m, nil
}

func (c *controller) marketNamed(name string) *market {
	if at := slices.IndexFunc(c.markets, func(m *market) bool { return m.Name == name }); at >= 0 {
		return c.markets[at]
	}
	return nil
}

// market returns where the unsettled order went, or else where the latest machine is. It is nil at a site.
func (c *controller) market() *market {
	if c.Unsettled() {
		return c.marketNamed(c.Intent.Account)
	} else if a := c.Attempt(); a != nil {
		return c.marketNamed(a.Account)
	}
	return nil
}

func (m *market) traits() provider.Traits {
	if m == nil {
		return provider.Traits{}
	}
	return m.Provider.Traits()
}

// pollEvery spaces the listings that wait for a machine to change.
func (m *market) pollEvery() time.Duration {
	if m == nil {
		return time.Second
	}
	return max(m.Limiter.Spacing(), 250*time.Millisecond)
}

// bootPollEvery is slower: after a quick win, the minute has only two or three requests left.
func (m *market) bootPollEvery() time.Duration { return 2 * m.pollEvery() }

// limitOn returns the job's price limit on a market. A tariff's file is read once.
func (c *controller) limitOn(m *market) (bidding.Limit, error) {
	if m.limit == nil {
		limit, err := c.Job.Limit(m.Provider, c.config.Rates())
		if err != nil {
			return limit, err
		}
		limit.ByModel = c.learnedOn(m)
		m.limit = &limit
	}
	return *m.limit, nil
}

// limitFor is limitOn, for a bid or for a fixed price. They differ only in a run with a deadline, which has both.
func (c *controller) limitFor(m *market, bid bool) (bidding.Limit, error) {
	if !c.Job.HasDeadline() || bid && c.Job.BidsAt(m.Provider) {
		return c.limitOn(m)
	}
	if m.fixedLimit == nil {
		j := c.Job.OnDemand()
		limit, err := j.Limit(m.Provider, c.config.Rates())
		if err != nil {
			return limit, err
		}
		m.fixedLimit = &limit
	}
	return *m.fixedLimit, nil
}

// explain gives a market's errors their remedies.
func (c *controller) explain(err error) error {
	if m := c.market(); m != nil {
		return m.Explain(err)
	}
	return err
}

// eachMarket checks the markets side by side, and returns those that pass. One that fails is
// named and left out, unless all do.
func (c *controller) eachMarket(ctx context.Context, markets []*market, check func(context.Context, *market) error) ([]*market, error) {
	errs := make([]error, len(markets))
	var checking sync.WaitGroup
	for i, m := range markets {
		checking.Go(func() { errs[i] = m.Explain(check(ctx, m)) })
	}
	if checking.Wait(); len(markets) > 0 && !slices.Contains(errs, nil) || ctx.Err() != nil {
		return nil, cmp.Or(ctx.Err(), cmp.Or(errs...))
	}
	var passed []*market
	for i, m := range markets {
		if errs[i] == nil {
			passed = append(passed, m)
		} else {
			c.warn(msg.SiteDropped.With("place", m.Name, "detail", errs[i]))
		}
	}
	return passed, nil
}

// keepMarkets narrows a run that has not begun to those markets.
func (c *controller) keepMarkets(markets []*market) {
	c.markets, c.Markets = markets, nil
	for _, m := range markets {
		c.Markets = append(c.Markets, m.Name)
	}
}

// installKey lets this computer log in to the live machine, where that takes a call.
func (c *controller) installKey(ctx context.Context) error {
	a, m := c.Live(), c.market()
	installer, ok := provider.As[provider.KeyInstaller](m.Provider)
	if !ok || a.KeyInstalled || c.peeking {
		return nil
	}
	err := installer.InstallKey(ratelimit.For(ctx, ratelimit.Reconcile), a.Instance, remote.PublicKey(m.key.PublicKey()))
	a.KeyInstalled = err == nil
	return err
}
