package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/account"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/hindsight"
	"github.com/gpu-snipe/snipe/internal/hunt"
	"github.com/gpu-snipe/snipe/internal/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/run"
	"github.com/gpu-snipe/snipe/provider"
)

// eachAccount asks the accounts in turn. One that fails is named, and hides no other.
func (a *app) eachAccount(on []string, ask func(*run.Env, *account.Account) error) error {
	cfg, err := a.loadConfig("")
	if err != nil {
		return err
	}
	places, err := account.Choose(cfg, a.drivers, on)
	if err != nil {
		return err
	} else if len(places.Sites) > 0 {
		return msg.NotAMarket.With("account", places.Sites[0].Account)
	}
	names := places.Markets
	env, err := a.env()
	if err != nil {
		return err
	}
	for _, name := range names {
		opened, err := env.OpenAccount(cfg, name, a.printer.Say)
		if err == nil {
			err = ask(env, opened)
		}
		if err != nil && len(names) == 1 {
			return err
		} else if err != nil {
			a.printer.Say(msg.From(err))
			a.status = msg.StatusFailed
		}
	}
	return nil
}

// offerRow is a host in `snipe offers --json`.
type offerRow struct {
	Account   string `json:"account"`
	Host      string `json:"host"`
	Region    string `json:"region"`
	GPU       string `json:"gpu"`
	MemoryMiB int64  `json:"memory_mib"`
	Idle      int    `json:"idle"`
	Total     int    `json:"total"`
	event.Price
	// Spot is set if the price is the lowest bid that wins.
	Spot    bool          `json:"spot,omitempty"`
	Image   string        `json:"image,omitempty"`
	Refused event.Refusal `json:"refused,omitempty"`
}

func (a *app) offersCommand() *cobra.Command {
	var j job.Job
	var pages int
	var all bool
	cmd := &cobra.Command{
		Use: "offers", Short: "Show the hosts that have idle cards", Args: cobra.NoArgs,
		Example: "  snipe offers --type 4090,3090 --gpus 2",
		RunE: func(cmd *cobra.Command, _ []string) error {
			offers := []offerRow{}
			var unknown []account.Unknown
			err := a.eachAccount(j.On, func(env *run.Env, opened *account.Account) error {
				candidates, lacks, err := gatherOffers(cmd.Context(), env, opened, &j, pages)
				unknown = append(unknown, lacks)
				for _, c := range candidates {
					if all || c.Idle > 0 {
						offers = append(offers, offerRow{
							opened.Name, c.Host, c.Region, c.Model.Name, c.Model.MemoryBytes >> 20, c.Idle, c.Total, event.Price(c.Price), c.Spot, c.Image, c.Refused,
						})
					}
				}
				return err
			})
			if err = cmp.Or(err, run.KnownNowhere(unknown)); err != nil {
				return err
			}
			slices.SortStableFunc(offers, func(x, y offerRow) int { return cmp.Compare(min(len(x.Refused), 1), min(len(y.Refused), 1)) })
			var rows [][]any
			for _, o := range offers {
				rows = append(rows, []any{
					o.Account, o.GPU, event.Bytes(o.MemoryMiB << 20), fmt.Sprint(o.Idle, "/", o.Total), o.Written(), o.Region, o.Host, o.Refused.Text(a.printer.Lang),
				})
			}
			return a.listing(offers, msg.OffersHeader.With(), rows, msg.NoOffers.With())
		},
	}
	j.BindMarket(cmd.Flags())
	cmd.Flags().BoolVar(&all, "all", false, "also show hosts with no idle card")
	cmd.Flags().IntVar(&pages, "pages", 3, "read this many pages of the market, a request each; free hosts come first")
	return cmd
}

func gatherOffers(ctx context.Context, env *run.Env, opened *account.Account, j *job.Job, pages int) ([]hunt.Candidate, account.Unknown, error) {
	cfg, err := env.Config("")
	if err != nil {
		return nil, nil, err
	}
	limit, err := j.Limit(opened.Provider, cfg.Rates())
	if err != nil {
		return nil, nil, err
	}
	plan := j.Plan(env.Now(), j.BidsAt(opened.Provider))
	if limit.ByModel, err = hindsight.Tariffs(env.Ledger, opened.Name, opened.Provider.Traits().Currency, j, plan); err != nil {
		return nil, nil, err
	}
	shelves, err := run.OpenShelves(ctx, opened, j)
	if err != nil {
		return nil, nil, err
	}
	watch := hunt.Watch{Account: opened, Source: shelves.Market, Limit: limit}
	candidates, err := watch.Gather(ctx, env.Now, pages, func([]hunt.Candidate) bool { return false })
	return candidates, shelves.Unknown, err
}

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

func (a *app) instancesCommand() *cobra.Command {
	var on []string
	var forget string
	cmd := &cobra.Command{
		Use: "instances", Short: "Show my instances, their hosts' idle cards, and the balance", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if forget != "" {
				return a.eachAccount(on, func(env *run.Env, opened *account.Account) error {
					return a.forgetKey(cmd.Context(), env, opened, forget)
				})
			}
			instances := []instanceRow{}
			err := a.eachAccount(on, func(_ *run.Env, opened *account.Account) error {
				claims, err := account.Ask(cmd.Context(), opened, opened.Provider.Claims)
				for _, c := range claims {
					instances = append(instances, instanceRow{
						opened.Name, c.ID, c.Name, c.State, c.Status, c.WithoutGPU, c.Model, c.GPUs, c.HostIdle, c.Region, event.Price(c.Price), c.StoppedAt,
					})
				}
				if wallet, ok := provider.As[provider.Wallet](opened.Provider); ok && err == nil && !a.printer.JSON {
					var balance bidding.Money
					if balance, err = account.Ask(cmd.Context(), opened, wallet.Balance); err == nil {
						a.printer.Answer(msg.Balance.With("account", opened.Name, "balance", balance))
					}
				}
				return err
			})
			if err != nil {
				return err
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

func (a *app) forgetKey(ctx context.Context, env *run.Env, opened *account.Account, ref string) error {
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
