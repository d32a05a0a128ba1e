package cli

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpu-snipe/snipe/internal/hindsight"
	"github.com/gpu-snipe/snipe/internal/job"
	"github.com/gpu-snipe/snipe/internal/ledger"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/watch"
)

// borrowFlags gives a command some of a run's flags, each with the help text that follows its name.
func borrowFlags(cmd *cobra.Command, j *job.Job, namesAndHelp ...string) {
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	j.Bind(all)
	for pair := range slices.Chunk(namesAndHelp, 2) {
		flag := all.Lookup(pair[0])
		flag.Usage = pair[1]
		cmd.Flags().AddFlag(flag)
	}
}

func (a *app) watchCommand() *cobra.Command {
	var j job.Job
	cmd := &cobra.Command{
		Use: "watch", Short: "Record stock and prices, and tell of cards, without renting", Args: cobra.NoArgs,
		Example: "  snipe watch --type 4090,3090 --timeout 7d\n  snipe watch --type 4090 --gpus 2 --max-price 2.2 --notify group",
		RunE: func(cmd *cobra.Command, _ []string) error {
			env, err := a.env()
			if err != nil {
				return err
			}
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			return watch.Run(ctx, env, &j)
		},
	}
	borrowFlags(cmd, &j,
		"type", "GPU `models`, such as 4090,3090 (default: all that are listed)",
		"gpus", "count only hosts with `N` idle cards (default 1)",
		"on", "the `accounts` to watch (default: every configured market)",
		"region", "watch only these `regions`",
		"spot", "record the lowest bids that win, where a market takes bids",
		"max-price", "tell only of cards at up to this `price` per GPU-hour",
		"notify", "tell this channel when cards come, by `name or URL`; repeatable (default: none)",
		"timeout", "stop after this `long`, such as 90m or 7d (default: on Ctrl-C)")
	return cmd
}

func (a *app) historyCommand() *cobra.Command {
	var j job.Job
	cmd := &cobra.Command{
		Use: "history", Short: "Draw recorded prices and stock by hour, with the wait and the best time to hunt", Args: cobra.NoArgs,
		Example: "  snipe history --type 4090\n  snipe history --type 4090 --on vast --spot --timezone Asia/Shanghai",
		RunE:    func(*cobra.Command, []string) error { return a.history(&j) },
	}
	borrowFlags(cmd, &j,
		"type", "GPU `models`, such as 4090,3090 (default: list what is recorded)",
		"on", "only these `accounts`",
		"spot", "the lowest bids that won, instead of the fixed prices",
		"timezone", "the `zone` of the hours, such as Asia/Shanghai (default: this computer's)")
	return cmd
}

func (a *app) history(j *job.Job) error {
	env, err := a.env()
	if err != nil {
		return err
	}
	found, err := hindsight.Find(env.Ledger, j.On, j.Types, j.Spot)
	if err != nil {
		return err
	}
	outlooks, zone := []hindsight.Outlook{}, namedZone(j)
	for _, series := range found {
		slots, err := env.Ledger.Slots(series.Series, env.Now().Add(-ledger.HistoryLength))
		if err != nil {
			return err
		} else if len(slots) > 0 {
			outlooks = append(outlooks, hindsight.OutlookOf(series.Series, slots, zone))
		}
	}
	if len(j.Types) == 0 || len(outlooks) == 0 || a.printer.JSON {
		var rows [][]any
		for _, o := range outlooks {
			rows = append(rows, []any{o.Account, o.GPU, o.Watched.Duration(), o.Wait, o.To})
		}
		return a.listing(outlooks, msg.RecordedHeader.With(), rows, msg.NoHistory.With("command", hindsight.WatchLine(j.On, j.Types, j.Spot)))
	}
	for i, o := range outlooks {
		if i > 0 {
			fmt.Fprintln(a.printer.Out)
		}
		o.Draw(a.printer)
	}
	return nil
}

// namedZone is the job's zone, under its IANA name where this computer tells that.
func namedZone(j *job.Job) *time.Location {
	name, set := os.LookupEnv("TZ")
	if !set {
		name, _ = os.Readlink("/etc/localtime") // without it the zone has no name
	}
	if _, below, isPath := strings.Cut(name, "zoneinfo/"); isPath {
		name = below
	}
	if zone, err := time.LoadLocation(name); j.Timezone == "" && name != "" && err == nil && runtime.GOOS != "windows" {
		return zone
	}
	return j.Zone()
}
