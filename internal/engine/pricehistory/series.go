package pricehistory

import (
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// subjectOf tells a series' model from the user's own instance, if it is about one.
func subjectOf(series ledger.Series) (model, instance string) {
	model, instance, _ = strings.Cut(series.GPU, " @ ")
	return model, instance
}

// Find returns the series of the typed models on those accounts. Either list may be empty, for all.
func Find(book *ledger.Ledger, accounts, types []string, spot bool) ([]ledger.LatestSlot, error) {
	all, err := book.History().LatestSlots()
	all = slices.DeleteFunc(all, func(s ledger.LatestSlot) bool {
		return s.Spot != spot || len(accounts) > 0 && !slices.Contains(accounts, s.Account)
	})
	known := map[string][]string{}
	for _, s := range all {
		model, _ := subjectOf(s.Series)
		known[s.Account] = append(known[s.Account], model)
	}
	return slices.DeleteFunc(all, func(s ledger.LatestSlot) bool {
		model, _ := subjectOf(s.Series)
		return len(types) > 0 && !slices.ContainsFunc(types, func(typed string) bool { return slices.Contains(gpu.Match(typed, known[s.Account]), model) })
	}), err
}

// OnTheMarket leaves out the series of the user's own instances.
func OnTheMarket(found []ledger.LatestSlot) []ledger.LatestSlot {
	return slices.DeleteFunc(found, func(s ledger.LatestSlot) bool { _, instance := subjectOf(s.Series); return instance != "" })
}
