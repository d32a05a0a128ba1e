package pool

import (
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/market"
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
			if asked[place{run.Pool.Config, name}] {
				continue
			}
			asked[place{run.Pool.Config, name}] = true
			opened, instances, err := listAccount(ctx, env, run.Pool.Config, name)
			if err != nil {
				unchecked(msg.AccountUnchecked.With("account", name, "detail", err))
				continue
			}
			noteDisks(env, runs, opened, instances)
			for _, instance := range instances {
				owner := slices.IndexFunc(runs, func(run model.State) bool {
					return run.Pool.Made(instance.ID, instance.Name) || attempt.HoldsResults(&run, instance.ID)
				})
				if owner < 0 || slices.ContainsFunc(open, func(run model.State) bool { return uses(&run, instance) }) || slices.ContainsFunc(all, func(l Leftover) bool { return l.Instance == instance.ID }) {
					continue
				}
				if left := leftover(&runs[owner], opened, instance); len(left.Notes) > 0 {
					all = append(all, left)
				}
			}
		}
	}
	return all
}

// mayHaveLeft lists the accounts where a run may have left something.
func mayHaveLeft(run *model.State) (accounts []string) {
	pool := &run.Pool
	if pool.Order != nil && pool.Order.Number > len(pool.Leases) { // there were more orders than leases, so one may have left an instance unnoticed
		return pool.Markets
	}
	for _, l := range pool.Leases {
		over := l.State == model.Closed || l.Off()
		if over && (l.Made() && !l.Delete || attempt.HoldsResults(run, l.Instance)) {
			accounts = append(accounts, l.Account)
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
	instances, err := account.Ask(ratelimit.For(ctx, ratelimit.Poll), opened, opened.Provider.Claims)
	return opened, instances, err
}

// uses reports whether an open run holds an instance, or has an order pending that may have made or started it.
func uses(run *model.State, instance provider.Claim) bool {
	if l := run.Live(); l != nil && l.Instance == instance.ID {
		return !l.Off() || !instance.State.Off()
	}
	order := run.Pool.Order
	return run.Pool.HasPendingOrder() && (order.Instance == instance.ID || order.Name != "" && order.Name == instance.Name)
}

func leftover(run *model.State, opened *account.Account, instance provider.Claim) Leftover {
	left := Leftover{Run: run.ID, Account: opened.Name, Instance: instance.ID, Uncollected: attempt.HoldsResults(run, instance.ID)}
	switch ours := run.Pool.Made(instance.ID, instance.Name); {
	case !ours:
	case market.IsOn(instance):
		left.On = true
		left.Notes = append(left.Notes, msg.LeakedInstanceBills.With("instance", instance.ID, "account", opened.Name, "run", run.ID))
	case !instance.DiskPrice.IsZero():
		left.DiskBills = true
		left.Notes = append(left.Notes, protocol.DiskBill(instance.ID, run.ID, instance.DiskPrice))
	case run.Job.Disk > 0:
		left.DiskBills = true
		left.Notes = append(left.Notes, msg.ExtraDiskBills.With("instance", instance.ID, "run", run.ID))
	}
	if !left.Uncollected {
		return left
	}
	left.Notes = append(left.Notes, msg.ResultsUncollected.With("run", run.ID, "instance", instance.ID))
	if lasts := opened.Provider.Traits().DiskLasts; lasts > 0 && instance.State.Off() && !instance.StoppedAt.IsZero() {
		left.WipedAt, left.Notes = instance.StoppedAt.Add(lasts), append(left.Notes, protocol.DiskWipe(instance.StoppedAt, lasts))
	}
	return left
}
