package cli

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/engine/pricehistory"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

func (a *app) historyCommand() *cobra.Command {
	draft := job.NewDraft()
	cmd := &cobra.Command{
		Use: "history", Short: "Draw recorded prices and stock by hour, with the wait and the best time to hunt", Args: cobra.NoArgs,
		Example: "  snipe history --type 4090\n  snipe history --type 4090 --on vast --spot --timezone Asia/Shanghai",
		RunE:    func(*cobra.Command, []string) error { return a.history(&draft.Job) },
	}
	borrowFlags(cmd, draft,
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
	found, err := pricehistory.Find(env.Ledger, j.On, j.Types, j.Spot)
	if err != nil {
		return err
	}
	outlooks, zone := []pricehistory.Outlook{}, namedZone(j)
	for _, series := range found {
		slots, err := env.Ledger.Slots(series.Series, env.Now().Add(-ledger.HistoryLength))
		if err != nil {
			return err
		} else if len(slots) > 0 {
			outlooks = append(outlooks, pricehistory.OutlookOf(series.Series, slots, zone))
		}
	}
	if len(j.Types) == 0 || len(outlooks) == 0 || a.printer.JSON {
		var rows [][]any
		for _, o := range outlooks {
			rows = append(rows, []any{o.Account, o.GPU, o.Watched.Duration(), o.Wait, o.To})
		}
		return a.listing(outlooks, msg.RecordedHeader.With(), rows, msg.NoHistory.With("command", pricehistory.WatchLine(j.On, j.Types, j.Spot)))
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
