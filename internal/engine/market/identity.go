package market

import (
	"cmp"
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// A market does not say whose a token is. To another account's token, a machine seems gone and an order seems to have made nothing,
// and snipe would rent again. So a token other than the one that got the machine has to show first that it sees the same instances.

// identity stands for the market's token, without revealing it.
func (m *Market) identity() string { return m.Limiter.Account }

// CheckAccount refuses to go on with a pending order or a live machine under a token that may be another account's.
// It makes no request unless the token has changed.
func (as *Accounts) CheckAccount(ctx context.Context) error {
	m := as.Current()
	identity, subject := as.atStake()
	if m == nil || identity == nil || *identity == "" || *identity == m.identity() {
		return nil
	}
	instances, err := account.Ask(ctx, m.Account, m.Provider.Claims)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(instances, func(instance provider.Claim) bool { return as.wasSeenWith(*identity, m, instance) }) {
		return msg.OtherAccount.With("account", m.Name, "instance", subject, "run", as.Pool.ID)
	}
	*identity = m.identity()
	as.Log.Commit()
	return nil
}

// atStake returns the identity in the pending order or the live lease, and the instance that this is about. The identity is nil if there is neither.
func (as *Accounts) atStake() (identity *string, subject string) {
	if order := as.Pool.Order; as.Pool.HasPendingOrder() {
		return &order.Identity, cmp.Or(order.Name, order.Instance)
	}
	if l := as.Pool.Live(); l != nil {
		return &l.Identity, l.Instance
	}
	return nil, ""
}

// wasSeenWith reports whether an instance is known to belong to the account that has that identity.
func (as *Accounts) wasSeenWith(identity string, m *Market, instance provider.Claim) bool {
	if order := as.Pool.Order; order != nil && order.Account == m.Name {
		if instance.ID == order.Instance || order.Name != "" && instance.Name == order.Name || slices.Contains(order.Existing, instance.ID) {
			return true
		}
	}
	if l := as.Pool.Live(); l != nil && l.Instance == instance.ID {
		return true
	}
	machine, _ := as.Env.Ledger.Machine(m.Name, instance.ID) // one that cannot be read proves nothing
	return machine.Identity == identity
}
