package pool

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// preflight checks all that can be checked before waiting: first what costs no request.
// The agent is readied in the background for as long as ctx lasts.
func (c *controller) preflight(ctx context.Context, dryRun bool) error {
	if err := cmp.Or(c.checkDeadline(), c.checkMoney(), c.checkKeeping(), c.checkOnVolume(), c.checkUploads(), c.checkOutput()); err != nil {
		return err
	}
	if c.hasRemotePlace() {
		warning, err := c.env.PrepareAgent(ctx)
		if err != nil {
			return err
		} else if warning != nil {
			c.warn(warning)
		}
	}
	return c.interruptible(ctx, func(ctx context.Context) error {
		for _, check := range []func(context.Context) error{c.checkDisks, c.checkGuarding, c.checkFunds, c.checkStore, c.checkLineage} {
			if err := check(ctx); err != nil {
				return err
			}
		}
		if len(c.markets) > 0 {
			if err := c.openHunt(ctx, &firstLook{dryRun: dryRun}); err != nil {
				return err
			}
		}
		if err := c.checkSameDisk(); err != nil {
			return err
		}
		defer func() { c.Created = c.env.Now() }() // the time spent on checks and questions is not the hunt's
		if err := c.vetSites(ctx); err != nil || dryRun {
			return err
		}
		return c.stageData(ctx)
	})
}

// checkPlaces refuses what the chosen accounts cannot do.
func checkPlaces(j *job.Job, places account.Places) error {
	market, clusters := len(places.Markets) > 0, 0
	for _, site := range places.Sites {
		if site.IsCluster() {
			clusters++
		}
	}
	switch {
	case market && len(j.Types)+len(j.Instances) == 0 && j.MinVRAM == 0:
		return msg.NothingAsked.With()
	case !market && len(j.Instances) > 0:
		return msg.FlagNeeds.With("flag", "--instance", "need", "--on MARKET")
	case j.Rehearse && len(j.Instances) == 0:
		return msg.RehearsalNeedsInstance.With()
	case market && j.Container != "":
		return msg.Unsupported.With("account", places.Markets[0], "flag", "--container")
	case j.Batch.Nodes > 1 && (market || clusters < len(places.Sites)):
		return msg.FlagNeeds.With("flag", "--nodes", "need", "--on CLUSTER")
	case clusters > 0 && j.MinVRAM > 0: // a scheduler hands out cards by name
		return msg.FlagsClash.With("a", "--min-vram", "b", "--on CLUSTER")
	case clusters > 0 && !j.HasWork():
		return msg.FlagNeeds.With("flag", "--on CLUSTER", "need", "-- COMMAND")
	}
	return nil
}

// checkKeeping refuses a run that would see its only checkpoint go with the machine.
func (c *controller) checkKeeping() error {
	store, err := c.store()
	if err != nil {
		return err
	}
	for _, m := range c.markets {
		erases := stopErases(m.traits(), c.Job.Spot)
		releases := erases || provider.Has[provider.Releaser](m.Provider)
		switch atRisk := c.Job.Checkpoint != "" && !outlivesMachine(store, m); {
		case c.Job.Then == job.Release && !releases:
			return msg.Unsupported.With("account", m.Name, "flag", "--then release")
		case atRisk && spotAt(&c.Job, m.Provider):
			return msg.SpotNeedsStore.With()
		case atRisk && erases:
			return msg.ErasingNeedsStore.With("account", m.Name)
		case atRisk && c.Job.Then == job.Release:
			return msg.ReleaseNeedsStore.With()
		}
	}
	return nil
}

// checkOutput makes sure that results can land, without creating their folder yet.
func (c *controller) checkOutput() error {
	if c.Job.Output == "" {
		return nil
	}
	for dir := c.Job.OutputTo; ; dir = filepath.Dir(dir) {
		probe, err := os.MkdirTemp(dir, ".snipe-")
		if err == nil {
			return os.Remove(probe)
		}
		if !errors.Is(err, os.ErrNotExist) || dir == filepath.Dir(dir) {
			return msg.OutputUnwritable.With("dir", c.Job.OutputTo, "detail", err)
		}
	}
}

// checkFunds also proves the tokens.
func (c *controller) checkFunds(ctx context.Context) error {
	funded, err := c.eachMarket(ctx, c.markets, func(ctx context.Context, m *market) error {
		wallet, ok := provider.As[provider.Wallet](m.Provider)
		if !ok {
			return nil
		}
		balance, err := account.Share(ctx, c.env.Memo, m.Account, "balance", wallet.Balance)
		switch needed := m.traits().MultiGPUFunds; {
		case err != nil || balance.Currency == "":
			return err
		case balance.Amount <= 0:
			return msg.EmptyBalance.With("account", m.Name, "balance", balance)
		case c.Job.Cards() > 1 && balance.Amount <= needed.Amount:
			c.alarm(msg.LowBalance.With("balance", balance, "needed", needed))
		default:
			c.aside(msg.Balance.With("account", m.Name, "balance", balance))
		}
		return nil
	})
	if err == nil {
		c.keepMarkets(funded)
	}
	return err
}

func (c *controller) checkStore(ctx context.Context) error {
	store, err := c.reachableStore()
	if store == nil || err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := checkpoint.Probe(ctx, store); err != nil {
		return msg.StoreUnusable.With("store", c.Job.Store, "detail", err)
	}
	return nil
}
