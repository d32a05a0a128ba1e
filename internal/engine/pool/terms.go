package pool

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// This file has what follows from a market's terms: who can end the bill, and what outlives a stop.

// spotAt reports whether the job takes machines there that can be taken away.
func spotAt(j *job.Job, market provider.Provider) bool {
	return j.BidsAt(market) || j.Spot && market.Traits().Discount != nil
}

func stopErases(traits provider.Traits, discounted bool) bool {
	return traits.StopErases || discounted && traits.Discount != nil && traits.Discount.StopErases
}

func (m *market) hasTimer(discounted bool) bool {
	discount := m.traits().Discount
	return provider.Has[provider.Timer](m.Provider) && (!discounted || discount == nil || !discount.NoTimer)
}

// stopsItself reports whether an agent there is given a way to end the bill.
func (m *market) stopsItself() bool {
	return m.Config.ShutdownCommand != "" || m.traits().Shutdown != "" || provider.Has[provider.SelfStopper](m.Provider)
}

// checkGuarding wants the user's word for whatever would count on a machine to end its own bill, where it cannot.
func (c *controller) checkGuarding(ctx context.Context) error {
	for _, m := range c.markets {
		j := &c.Job
		flag, untimed := "", !m.hasTimer(j.Spot)
		for name, counts := range map[string]bool{
			"--detach": j.Detach, "--idle-stop": j.IdleStop > 0,
			"--budget": untimed && !j.Budget.IsZero(), "--max-time": untimed && j.MaxTime > 0, "--until": untimed && j.Until != "",
		} {
			if counts && (flag == "" || name < flag) {
				flag = name
			}
		}
		if flag == "" || m.stopsItself() || j.Unguarded {
			continue
		}
		if c.env.Confirm == nil || j.Firing.Schedule != "" || !c.env.Confirm(ctx, msg.AskUnguarded.With("account", m.Name, "flag", flag)) {
			return msg.NeedsUnguarded.With("account", m.Name, "flag", flag)
		}
	}
	return nil
}

// checkOnVolume refuses a path that may lie outside the one folder that outlives a stop. The user knows where an own instance has that.
func (c *controller) checkOnVolume() error {
	at := slices.IndexFunc(c.markets, func(m *market) bool { return m.traits().Ephemeral })
	if at < 0 || len(c.Job.Instances) > 0 {
		return nil
	}
	paths := []string{c.Job.RemoteDir, c.Job.Output, c.Job.Checkpoint}
	if store, _ := c.store(); store != nil && store.Dir() != "" {
		paths = append(paths, store.Dir())
	}
	for _, given := range paths {
		if first, _, _ := strings.Cut(path.Clean(given), "/"); first == "" || first == "~" || first == ".." {
			return msg.OffVolume.With("account", c.markets[at].Name, "path", given)
		}
	}
	return nil
}

// expectNewHostKey is for a new boot of the live machine.
func (c *controller) expectNewHostKey() {
	if a := c.Live(); c.market().traits().Ephemeral {
		c.checkWrite(c.env.Ledger.ForgetHostKey(a.Account, a.Instance))
	}
}

// announceTerms says how a market differs from what the user may count on.
func (c *controller) announceTerms(m *market) {
	traits := m.traits()
	if traits.Blind && len(c.Job.Instances) == 0 {
		c.notice(msg.BlindMarket.With("account", m.Name))
	}
	if stopErases(traits, c.Job.Spot) {
		c.notice(msg.StopErases.With("account", m.Name))
	}
	switch {
	case !m.stopsItself():
		c.warn(msg.OnlyController.With("account", m.Name))
	case !m.hasTimer(c.Job.Spot) && (len(c.Job.Instances) > 0 || traits.BootScript == ""):
		c.notice(msg.NoTimerThere.With("account", m.Name))
	}
}
