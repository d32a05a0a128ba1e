package cli

import (
	"bytes"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/front/ui"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func TestBacktest(t *testing.T) {
	home := testfiles.Tree{
		"config.yaml": "",
		"a.csv":       "time,available,usd_per_hour\n2027-01-05 00:00,1,2\n2027-01-05 01:00,1,2\n2027-01-05 02:00,1,2\n2027-01-05 03:00,0,2\n",
	}.Write(t, t.TempDir())
	book, err := ledger.Open(home)
	if err != nil {
		t.Fatal(err)
	}
	polls, price := make([]ledger.Poll, 30), bidding.Money{Amount: 2 * bidding.One, Currency: "CNY"}
	for i := range polls {
		polls[i] = ledger.Poll{
			Account: "a", At: time.Unix(1_800_000_000, 0).Add(time.Duration(i) * ledger.SlotLength),
			Stock: []ledger.Stock{{GPU: "RTX 4090", Idle: 1, Price: price}, {GPU: "RTX 3090"}},
		}
	}
	if err := book.History().RecordPolls(polls); err != nil || book.Close() != nil {
		t.Fatal(err)
	}

	const job = " --work 1h --deadline 3h --changeover 1h"
	for args, want := range map[string]string{
		"FILE --json" + job:                             `"policy": "optimum", "cost_percent": 30, "missed": 0`,
		"FILE --spot-price 1 --on-demand-price 2" + job: "greedy 50.00 0 1",
		"PATTERN" + job:                                 "optimum 30.00 0 1",
		"FILE --stride 1h" + job:                        "optimum 30.00 0 2",
		"FILE --tariff spot,learned --spot" + job:       "market $4.00 0.00 0.00 0 1 spot $5.20 0.00 0.00 0 1 learned $4.40",
		"FILE --tariff autodl-4090" + job:               "autodl-4090 is not in USD",
		"FILE --work 1h --deadline 9h --changeover 1h":  "covers 4h at a stretch",
		"FILE --work 3h --deadline 3h --changeover 1h":  "at least --work plus --changeover",
		"FILE --work 1h --deadline 3h":                  "needs --changeover",
		"FILE --type 4090" + job:                        "do not go together",
		"--type 4090" + job:                             "snipe 30.00 0 1",
		"--on a" + job:                                  "optimum 65.00 0 2",
		"--tariff learned" + job:                        "learned ¥4.00",
		"--on b" + job:                                  "no history",
	} {
		var out bytes.Buffer
		a := newSession(&ui.Printer{Out: &out, Err: io.Discard}, app.Options{Getenv: func(string) string { return "" }, Home: home})
		root, words := a.rootCommand(), strings.Fields("backtest "+args)
		if name, ok := map[string]string{"FILE": "a.csv", "PATTERN": "*.csv"}[words[1]]; ok {
			words[1] = filepath.Join(home, name)
		}
		root.SetArgs(append(words, "--config", filepath.Join(home, "config.yaml")))
		if err := root.Execute(); err != nil {
			out.WriteString(err.Error())
		}
		a.close()
		if got := strings.Join(strings.Fields(out.String()), " "); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", args, got, want)
		}
	}
}
