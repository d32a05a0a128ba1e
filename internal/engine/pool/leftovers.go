package pool

import (
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Leftover is an instance that a run made, that no run is using, and that still costs money or holds results.
type Leftover struct {
	Run      string `json:"-"`
	Account  string `json:"account"`
	Instance string `json:"instance"`
	// On is set if its GPUs bill, and DiskBills if its disk may.
	On        bool `json:"on"`
	DiskBills bool `json:"disk_bills"`
	// Uncollected is set if it has results that were never brought home. WipedAt is when the market deletes them, if it does.
	Uncollected bool           `json:"uncollected"`
	WipedAt     time.Time      `json:"wiped_at,omitzero"`
	Notes       []*msg.Message `json:"notes"`
}

// Leftovers lists each account that those runs have used, once. One that cannot be asked is passed to unchecked.
func Leftovers(ctx context.Context, env *engine.Env, runs []model.State, unchecked func(*msg.Message)) (all []Leftover) {
	type place struct{ config, account string }
	open, _ := env.Ledger.Recent(0) // without them more is reported
	asked := map[place]bool{}
	for _, run := range runs {
		for _, name := range mayHaveLeft(&run) {
			if asked[place{run.Config, name}] {
				continue
			}
			asked[place{run.Config, name}] = true
			opened, claims, err := listAccount(ctx, env, run.Config, name)
			if err != nil {
				unchecked(msg.AccountUnchecked.With("account", name, "detail", err))
			}
			for _, claim := range claims {
				owner := slices.IndexFunc(runs, func(run model.State) bool { return made(&run, claim) || holdsResults(&run, claim.ID) })
				if owner < 0 || inUse(open, claim) || slices.ContainsFunc(all, func(l Leftover) bool { return l.Instance == claim.ID }) {
					continue
				}
				if left := leftover(&runs[owner], opened, claim); len(left.Notes) > 0 {
					all = append(all, left)
				}
			}
		}
	}
	return all
}

// mayHaveLeft lists the accounts where a run may have left something.
func mayHaveLeft(run *model.State) (accounts []string) {
	if run.Intent != nil && run.Intent.Number > len(run.Attempts) { // some order came to nothing, as far as is known
		return run.Markets
	}
	for _, a := range run.Attempts {
		if (a.Phase == model.Closed || !a.OffSince.IsZero()) && (a.Made() && !a.Release || holdsResults(run, a.Instance)) {
			accounts = append(accounts, a.Account)
		}
	}
	return accounts
}

func listAccount(ctx context.Context, env *engine.Env, configPath, name string) (*account.Account, []provider.Claim, error) {
	ctx, cancel := context.WithTimeout(ctx, refreshTime)
	defer cancel()
	cfg, err := env.Config(configPath)
	if err != nil {
		return nil, nil, err
	}
	opened, err := env.ReadOnly().OpenAccount(cfg, name, func(m *msg.Message) {
		env.Show(event.Event{Time: env.Now(), Body: &event.Notice{Message: m}})
	})
	if err != nil {
		return nil, nil, err
	}
	claims, err := account.Ask(ratelimit.For(ctx, ratelimit.Poll), opened, opened.Provider.Claims)
	return opened, claims, err
}

func inUse(open []model.State, claim provider.Claim) bool {
	return slices.ContainsFunc(open, func(run model.State) bool {
		return run.Live() != nil && run.Live().Instance == claim.ID && (run.Live().OffSince.IsZero() || !claim.State.Off()) ||
			run.Unsettled() && (run.Intent.Instance == claim.ID || run.Intent.Name != "" && run.Intent.Name == claim.Name)
	})
}

func leftover(run *model.State, opened *account.Account, claim provider.Claim) Leftover {
	left := Leftover{Run: run.ID, Account: opened.Name, Instance: claim.ID, Uncollected: holdsResults(run, claim.ID)}
	switch ours := made(run, claim); {
	case !ours:
	case !claim.State.Off() && claim.State != provider.Stopping:
		left.On = true
		left.Notes = append(left.Notes, msg.StrayBills.With("instance", claim.ID, "account", opened.Name, "run", run.ID))
	case !claim.DiskPrice.IsZero():
		left.DiskBills = true
		left.Notes = append(left.Notes, agent.DiskBill(claim.ID, run.ID, claim.DiskPrice))
	case run.Job.Disk > 0:
		left.DiskBills = true
		left.Notes = append(left.Notes, msg.ExtraDiskBills.With("instance", claim.ID, "run", run.ID))
	}
	if !left.Uncollected {
		return left
	}
	left.Notes = append(left.Notes, msg.ResultsUncollected.With("run", run.ID, "instance", claim.ID))
	if lasts := opened.Provider.Traits().DiskLasts; lasts > 0 && claim.State.Off() && !claim.StoppedAt.IsZero() {
		left.WipedAt, left.Notes = claim.StoppedAt.Add(lasts), append(left.Notes, agent.DiskWipe(claim.StoppedAt, lasts))
	}
	return left
}
