package app

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/provider"
)

// Instance is one of an account's instances. Its JSON is that of `snipe instances --json`.
type Instance struct {
	Account    string         `json:"account"`
	ID         string         `json:"id"`
	Name       string         `json:"name"`
	State      provider.State `json:"state"`
	Status     string         `json:"status"`
	WithoutGPU bool           `json:"without_gpu"`
	GPU        string         `json:"gpu"`
	GPUs       int            `json:"gpus"`
	HostIdle   int            `json:"host_idle"`
	Region     string         `json:"region"`
	event.Price
	StoppedAt time.Time `json:"stopped_at,omitzero"`
}

// Balance is the money in an account.
type Balance struct {
	Account string
	Amount  bidding.Money
}

// InstancesRequest says which accounts to list. Without any, all are listed.
type InstancesRequest struct {
	On []string
	// Balances also asks each account for its balance, at a further request.
	Balances bool
}

// Holdings is what accounts have.
type Holdings struct {
	Instances []Instance
	Balances  []Balance
	// Partial is set if an account could not be asked.
	Partial bool
}

// Instances lists the user's instances, whoever made them.
func (m Markets) Instances(ctx context.Context, request InstancesRequest) (Holdings, error) {
	answers, err := askMarkets(m.app, request.On, func(_ *engine.Env, opened *account.Account) (Holdings, error) {
		return holdingsOf(ctx, opened, request.Balances)
	})
	all := Holdings{Instances: []Instance{}, Partial: answers.partial}
	for _, held := range answers.each {
		all.Instances, all.Balances = append(all.Instances, held.Instances...), append(all.Balances, held.Balances...)
	}
	return all, err
}

func holdingsOf(ctx context.Context, opened *account.Account, withBalance bool) (held Holdings, err error) {
	listed, err := account.Ask(ctx, opened, opened.Provider.Claims)
	for _, i := range listed {
		held.Instances = append(held.Instances, Instance{
			opened.Name, i.ID, i.Name, i.State, i.Status, i.WithoutGPU, i.Model, i.GPUs, i.HostIdle, i.Region, event.Price(i.Price), i.StoppedAt,
		})
	}
	wallet, hasWallet := provider.As[provider.Wallet](opened.Provider)
	if err != nil || !withBalance || !hasWallet {
		return held, err
	}
	balance, err := account.Ask(ctx, opened, wallet.Balance)
	if err == nil && balance.Currency != "" {
		held.Balances = []Balance{{opened.Name, balance}}
	}
	return held, err
}

// ForgetHostKey forgets the SSH host key of an instance on those accounts. partial is set if that failed on one of several.
func (m Markets) ForgetHostKey(ctx context.Context, on []string, instance string) (partial bool, err error) {
	answers, err := askMarkets(m.app, on, func(env *engine.Env, opened *account.Account) (struct{}, error) {
		return struct{}{}, m.forgetHostKey(ctx, env, opened, instance)
	})
	return answers.partial, err
}

func (m Markets) forgetHostKey(ctx context.Context, env *engine.Env, opened *account.Account, ref string) error {
	listed, err := account.Ask(ctx, opened, opened.Provider.Claims)
	if err != nil {
		return err
	}
	instance, err := opened.FindInstance(listed, ref)
	if err != nil {
		return err
	}
	if err := env.Ledger.HostKeys().Forget(opened.Name, instance.ID); err != nil {
		return ledger.WriteFailure(err)
	}
	m.app.options.Say(msg.KeyForgotten.With("instance", instance.ID))
	return nil
}
