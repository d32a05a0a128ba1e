package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/engine/pricehistory"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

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
	Spot bool `json:"spot,omitempty"`
	// Discounted is set for a fixed spot price. Blind is set where only an order tells stock and price.
	Discounted bool          `json:"discounted,omitempty"`
	Blind      bool          `json:"blind,omitempty"`
	Image      string        `json:"image,omitempty"`
	Refused    event.Refusal `json:"refused,omitempty"`

	rank int
}

func offerOf(account string, c hunt.Candidate, pooled bool) offerRow {
	memory, _ := gpu.Memory(c.Model.Name, c.Model.MemoryBytes)
	if c.Blind {
		c.Idle = 0
	}
	if pooled { // its total is the size of one machine
		c.Total = 0
	}
	return offerRow{account, c.Host, c.Region, c.Model.Name, memory >> 20, c.Idle, c.Total, event.Price(c.Price), c.Spot, c.Discounted, c.Blind, c.Image, c.Refused, c.Rank}
}

func (o offerRow) idle() string {
	switch {
	case o.Blind:
		return "?"
	case o.Total > 0:
		return fmt.Sprint(o.Idle, "/", o.Total)
	case o.Idle == 0:
		return "0"
	}
	return fmt.Sprint(o.Idle, "+") // a pool does not say how large it is
}

func (o offerRow) cells(lang msg.Lang) []any {
	memory := "?"
	if o.MemoryMiB > 0 {
		memory = event.Bytes(o.MemoryMiB << 20)
	}
	return []any{o.Account, o.GPU, memory, o.idle(), o.Written(), cmp.Or(o.Region, "-"), o.Host, o.Refused.Text(lang)}
}

// stall is what one account offers.
type stall struct {
	offers  []offerRow
	unknown account.Unknown
	// lacks is set if it has nothing of the kind, which is no failure while another has.
	lacks error
	// blind explains rows without stock or price.
	blind *msg.Message
}

func (a *app) offersCommand() *cobra.Command {
	draft := job.NewDraft()
	var pages int
	var all bool
	cmd := &cobra.Command{
		Use: "offers", Short: "Compare the idle cards of all markets", Args: cobra.NoArgs,
		Example: "  snipe offers --type 4090,3090 --gpus 2\n  snipe offers --min-vram 40G",
		RunE: func(cmd *cobra.Command, _ []string) error {
			stalls, err := askMarkets(a, draft.On, func(env *engine.Env, opened *account.Account) (stall, error) {
				candidates, unknown, err := gatherOffers(cmd.Context(), env, opened, &draft.Job, pages)
				if msg.UnknownName.Is(err) || msg.NoCardThatLarge.Is(err) {
					return stall{lacks: err}, nil
				}
				s := stall{unknown: unknown}
				if opened.Provider.Traits().Blind {
					s.blind = msg.NoShelves.With("account", opened.Name)
				}
				for _, c := range candidates {
					if all || c.Idle > 0 {
						s.offers = append(s.offers, offerOf(opened.Name, c, opened.Provider.Traits().Pooled))
					}
				}
				return s, err
			})
			if err != nil {
				return err
			}
			return a.listOffers(stalls)
		},
	}
	bindSettings(cmd, draft, cardSettings...)
	bindSettings(cmd, draft, "on", "region", "avoid", "image", "disk", "max-price", "tariff", "spot")
	cmd.Flags().BoolVar(&all, "all", false, "also show hosts with no idle card")
	cmd.Flags().IntVar(&pages, "pages", 3, "read this many pages of each market, a request each; free hosts come first")
	return cmd
}

func (a *app) listOffers(stalls []stall) error {
	if !slices.ContainsFunc(stalls, func(s stall) bool { return s.lacks == nil }) {
		return stalls[0].lacks
	}
	offers := []offerRow{}
	var unknown []account.Unknown
	for _, s := range stalls {
		if s.blind != nil {
			a.printer.Say(s.blind)
		}
		if offers = append(offers, s.offers...); s.lacks != nil {
			a.printer.Say(msg.From(s.lacks))
		} else {
			unknown = append(unknown, s.unknown)
		}
	}
	cfg, err := a.loadConfig("")
	if err = cmp.Or(err, pool.KnownNowhere(unknown)); err != nil {
		return err
	}
	sortOffers(offers, cfg.Rates())
	var rows [][]any
	for _, o := range offers {
		rows = append(rows, o.cells(a.printer.Lang))
	}
	return a.listing(offers, msg.OffersHeader.With(), rows, msg.NoOffers.With())
}

// sortOffers puts first what can be taken, then goes by the user's models and by price.
// Currencies with no rate between them stay apart, in the order of the accounts.
func sortOffers(offers []offerRow, rates bidding.Rates) {
	var bases []string
	worth := map[event.Price][2]int64{}
	for _, o := range offers {
		price := bidding.Money(o.Price)
		base := slices.IndexFunc(bases, func(base string) bool { _, ok := rates.Convert(price, base); return ok })
		if price.IsZero() {
			worth[o.Price] = [2]int64{math.MaxInt64}
			continue
		} else if base < 0 {
			base, bases = len(bases), append(bases, price.Currency)
		}
		converted, _ := rates.Convert(price, bases[base])
		worth[o.Price] = [2]int64{int64(base), int64(converted.Amount)}
	}
	slices.SortStableFunc(offers, func(x, y offerRow) int {
		xPrice, yPrice := worth[x.Price], worth[y.Price]
		return cmp.Or(min(len(x.Refused), 1)-min(len(y.Refused), 1), x.rank-y.rank, slices.Compare(xPrice[:], yPrice[:]))
	})
}

func gatherOffers(ctx context.Context, env *engine.Env, opened *account.Account, j *job.Job, pages int) ([]hunt.Candidate, account.Unknown, error) {
	cfg, err := env.Config("")
	if err != nil {
		return nil, nil, err
	}
	limit, err := j.Limit(opened.Provider, cfg.Rates())
	if err != nil {
		return nil, nil, err
	}
	plan := j.Plan(env.Now(), j.BidsAt(opened.Provider))
	if limit.ByModel, err = pricehistory.Tariffs(env.Ledger, opened.Name, opened.Provider.Traits().Currency, &j.Request, plan); err != nil {
		return nil, nil, err
	}
	shelves, err := pool.OpenShelves(ctx, opened, j)
	if err != nil {
		return nil, nil, err
	}
	watch := hunt.Watch{Account: opened, Source: shelves.Market, Limit: limit}
	candidates, err := watch.Gather(ctx, env.Now, pages, func([]hunt.Candidate) bool { return false })
	return candidates, shelves.Unknown, err
}
