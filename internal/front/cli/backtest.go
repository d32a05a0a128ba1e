package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/app/backtest"
	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

type backtestFlags struct {
	backtest.Job
	spotPrice, onDemandPrice, maxPrice bidding.Money
	zone                               *time.Location
	types, on, tariffs                 []string
	spot                               bool
}

func (c marketCommands) backtestCommand() *cobra.Command {
	f := backtestFlags{spotPrice: bidding.Money{Amount: 3 * bidding.One}, onDemandPrice: bidding.Money{Amount: 10 * bidding.One}}
	cmd := &cobra.Command{
		Use: "backtest [FILE...] --work D --deadline D --changeover D", Short: "Replay CSV traces or the recorded history, to compare deadline policies or tariffs",
		Example: "  snipe backtest zone-*.csv --work 48h --deadline 60h --changeover 13m\n" +
			"  snipe backtest --type 4090 --work 8h --deadline 12h --changeover 10m\n" +
			"  snipe backtest prices.csv --tariff spot,learned --spot --work 8h --deadline 12h",
		RunE: func(cmd *cobra.Command, files []string) error {
			if err := f.check(cmd.Flags().Changed, files); err != nil {
				return err
			}
			traces, err := c.traces(&f, files)
			if err != nil {
				return err
			} else if len(f.tariffs) > 0 {
				return c.compareTariffs(&f, traces)
			}
			return c.comparePolicies(&f, traces)
		},
	}
	flags := cmd.Flags()
	flags.Func("work", "how much `time` the job needs on a GPU", parsing(&f.Work, units.Duration))
	flags.Func("deadline", "how much `time` it has from its start", parsing(&f.Deadline, units.Duration))
	flags.Func("changeover", "the `time` that each new machine bills before the job goes on", parsing(&f.Changeover, units.Duration))
	flags.Func("stride", "the `time` between the starts of two windows (default: 200 rows; 36 for zone columns and the history; 5h with --tariff)", parsing(&f.Stride, units.Duration))
	flags.Func("spot-price", "the `price` of spot (default 3)", parsing(&f.spotPrice, bidding.ParseMoney))
	flags.Func("on-demand-price", "the `price` of on-demand (default 10)", parsing(&f.onDemandPrice, bidding.ParseMoney))
	flags.Func("timezone", "the `zone` of times in a file that name none (default UTC)", parsing(&f.zone, units.Zone))
	flags.StringSliceVar(&f.types, "type", nil, "without files: replay the history of these GPU `models` (default: all)")
	flags.StringSliceVar(&f.on, "on", nil, "without files: replay the history of these `accounts` (default: all)")
	flags.StringSliceVar(&f.tariffs, "tariff", nil, "compare these `tariffs` instead of policies: files, or "+msg.Format(job.TariffNames()))
	flags.BoolVar(&f.spot, "spot", false, "with --tariff: the prices are minimum bids, and the tariffs bid")
	flags.Func("max-price", "with --tariff: never pay more than this `price`", parsing(&f.maxPrice, bidding.ParseMoney))
	_ = cmd.MarkFlagRequired("work") // cannot fail: both flags are defined above
	_ = cmd.MarkFlagRequired("deadline")
	return cmd
}

func (f *backtestFlags) check(given func(flag string) bool, files []string) error {
	for _, flag := range []string{"type", "on"} {
		if given(flag) && len(files) > 0 {
			return msg.FlagsClash.With("a", "--"+flag, "b", files[0])
		}
	}
	for _, flag := range []string{"spot-price", "on-demand-price"} {
		if given(flag) && len(f.tariffs) > 0 {
			return msg.FlagsClash.With("a", "--"+flag, "b", "--tariff")
		}
	}
	for _, flag := range []string{"spot", "max-price"} {
		if given(flag) && len(f.tariffs) == 0 {
			return msg.FlagNeeds.With("flag", "--"+flag, "need", "--tariff")
		}
	}
	switch {
	case len(f.tariffs) == 0 && !given("changeover"):
		return msg.FlagNeeds.With("flag", "--deadline", "need", "--changeover")
	case given("spot-price") && !given("on-demand-price"):
		return msg.FlagNeeds.With("flag", "--spot-price", "need", "--on-demand-price")
	case given("on-demand-price") && !given("spot-price"):
		return msg.FlagNeeds.With("flag", "--on-demand-price", "need", "--spot-price")
	case f.Work <= 0 || f.Deadline-f.Work < f.Changeover:
		return msg.BacktestTooTight.With()
	}
	return nil
}

func (c marketCommands) comparePolicies(f *backtestFlags, traces []backtest.Trace) error {
	if one, other := f.spotPrice.Currency, f.onDemandPrice.Currency; one != "" && other != "" && one != other {
		return msg.FlagsClash.With("a", "--spot-price "+f.spotPrice.String(), "b", "--on-demand-price "+f.onDemandPrice.String())
	}
	results, err := backtest.ComparePolicies(traces, f.Job, backtest.Prices{Spot: f.spotPrice.Amount, OnDemand: f.onDemandPrice.Amount}, c.replayProgress())
	if err != nil {
		return err
	}
	var rows [][]any
	for _, r := range results {
		rows = append(rows, []any{r.Policy, fmt.Sprintf("%.2f", r.CostPercent), r.Missed, r.Windows})
	}
	return c.listing(results, msg.PoliciesHeader.With(), rows, nil)
}

// quietFor is how long a step may take before its progress is shown.
const quietFor = time.Second

func (c marketCommands) replayProgress() backtest.Progress {
	next := time.Now().Add(quietFor)
	return func(done, total int) {
		if now := time.Now(); now.After(next) {
			next = now.Add(100 * time.Millisecond)
			c.printer.Status(msg.Replaying.With("done", done, "total", total))
		}
	}
}

func (c marketCommands) compareTariffs(f *backtestFlags, traces []backtest.Trace) error {
	var currency string
	for _, trace := range traces {
		own := trace.Currency()
		currency = cmp.Or(currency, own)
		if own != "" && own != currency {
			return msg.BadFile.With("file", trace.Name, "detail", msg.MixedCurrencies.With("one", own, "other", currency))
		}
	}
	contenders, err := c.contenders(f, currency)
	if err != nil {
		return err
	}
	results, err := backtest.CompareTariffs(traces, f.Job, f.spot, contenders, c.replayProgress())
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(traces, func(t backtest.Trace) bool { return t.Zoneless }); i >= 0 && f.zone == nil {
		c.printer.Say(msg.TraceZoneless.With("trace", traces[i].Name))
	}
	var rows [][]any
	for _, r := range results {
		price := "-"
		if r.Price > 0 {
			price = bidding.Money{Amount: r.Price, Currency: r.Currency}.String()
		}
		rows = append(rows, []any{r.Tariff, price, fmt.Sprintf("%.2f", r.WaitHours), fmt.Sprintf("%.2f", r.Interruptions), r.Missed, r.Windows})
	}
	return c.listing(results, msg.TariffsHeader.With(), rows, nil)
}

// contenders returns the price of the moment, as a yardstick, and then the tariffs. Prices without a currency go with any.
func (c marketCommands) contenders(f *backtestFlags, currency string) ([]backtest.Contender, error) {
	cfg, err := c.app().Config()
	if err != nil {
		return nil, err
	}
	maxPrice, ok := cfg.Rates().Convert(f.maxPrice, cmp.Or(currency, f.maxPrice.Currency))
	if !ok {
		return nil, msg.BacktestNeedsRate.With("what", "--max-price", "currency", currency)
	}
	fixed := func(name string, tariff *bidding.Tariff) backtest.Contender {
		return backtest.Contender{Name: name, For: func([]bidding.Observation) bidding.Limit { return bidding.Limit{Max: maxPrice, Tariff: tariff} }}
	}
	contenders := []backtest.Contender{fixed("market", nil)}
	for _, name := range f.tariffs {
		name = strings.TrimSpace(name)
		if name == job.Learned {
			like := &job.Request{MaxTime: f.Work, Timeout: max(f.Deadline-f.Work-f.Changeover, time.Second)}
			contenders = append(contenders, backtest.Contender{Name: name, For: func(past []bidding.Observation) bidding.Limit {
				return bidding.Limit{Max: maxPrice, Tariff: bidding.Learn(past, like.Plan(past[len(past)-1].At, f.spot))}
			}})
			continue
		}
		tariff, err := job.LoadTariff(name)
		if err != nil {
			return nil, err
		}
		if currency != "" {
			if tariff, ok = tariff.In(currency, cfg.Rates()); !ok {
				return nil, msg.BacktestNeedsRate.With("what", name, "currency", currency)
			}
		}
		contenders = append(contenders, fixed(name, tariff))
	}
	return contenders, nil
}
