package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// instanceRow is an instance in `snipe instances --json`.
type instanceRow struct {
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

// holding is what one account has.
type holding struct {
	instances []instanceRow
	balance   *msg.Message
}

func holdingOf(ctx context.Context, opened *account.Account, withBalance bool) (held holding, err error) {
	claims, err := account.Ask(ctx, opened, opened.Provider.Claims)
	for _, c := range claims {
		held.instances = append(held.instances, instanceRow{
			opened.Name, c.ID, c.Name, c.State, c.Status, c.WithoutGPU, c.Model, c.GPUs, c.HostIdle, c.Region, event.Price(c.Price), c.StoppedAt,
		})
	}
	if wallet, ok := provider.As[provider.Wallet](opened.Provider); ok && err == nil && withBalance {
		var balance bidding.Money
		if balance, err = account.Ask(ctx, opened, wallet.Balance); err == nil && balance.Currency != "" {
			held.balance = msg.Balance.With("account", opened.Name, "balance", balance)
		}
	}
	return held, err
}

func (a *app) instancesCommand() *cobra.Command {
	var on []string
	var forget string
	cmd := &cobra.Command{
		Use: "instances", Short: "Show my instances, their hosts' idle cards, and the balance", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if forget != "" {
				_, err := askMarkets(a, on, func(env *engine.Env, opened *account.Account) (struct{}, error) {
					return struct{}{}, a.forgetKey(cmd.Context(), env, opened, forget)
				})
				return err
			}
			holdings, err := askMarkets(a, on, func(_ *engine.Env, opened *account.Account) (holding, error) {
				return holdingOf(cmd.Context(), opened, !a.printer.JSON)
			})
			if err != nil {
				return err
			}
			instances := []instanceRow{}
			for _, held := range holdings {
				if instances = append(instances, held.instances...); held.balance != nil {
					a.printer.Answer(held.balance)
				}
			}
			var rows [][]any
			for _, i := range instances {
				status := i.Status
				if i.WithoutGPU {
					status = msg.StatusWithoutGPU.With("status", status).In(a.printer.Lang)
				}
				idle := fmt.Sprint(i.HostIdle)
				if i.HostIdle < 0 {
					idle = "?"
				}
				rows = append(rows, []any{i.Account, i.ID, cmp.Or(i.Name, "-"), status, fmt.Sprintf("%d × %s", i.GPUs, i.GPU), idle, i.Written(), i.Region})
			}
			return a.listing(instances, msg.InstancesHeader.With(), rows, msg.NoInstances.With())
		},
	}
	cmd.Flags().StringSliceVar(&on, "on", nil, "only these `accounts`")
	cmd.Flags().StringVar(&forget, "forget-key", "", "forget the SSH host key of this `instance`, after changing its image")
	return cmd
}

func (a *app) forgetKey(ctx context.Context, env *engine.Env, opened *account.Account, ref string) error {
	claims, err := account.Ask(ctx, opened, opened.Provider.Claims)
	if err != nil {
		return err
	}
	claim, err := opened.FindClaim(claims, ref)
	if err != nil {
		return err
	}
	if err := env.Ledger.ForgetHostKey(opened.Name, claim.ID); err != nil {
		return msg.LedgerWriteFailed.With("detail", err)
	}
	a.printer.Say(msg.KeyForgotten.With("instance", claim.ID))
	return nil
}
