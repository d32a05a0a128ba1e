package run

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/job"
	"github.com/gpu-snipe/snipe/internal/ledger"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// This file has what follows from a market's terms: who can end the bill, and what a stop destroys.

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

// wouldErase returns a path whose only copy may go if the live machine is stopped now, or "".
func (c *controller) wouldErase(ctx context.Context) string {
	a := c.Live()
	if !a.Erases || !a.Go || !a.OffSince.IsZero() {
		return ""
	}
	if state, err := c.env.Ledger.Find(c.ID); err == nil && state.MayErase {
		return ""
	}
	var paths []string
	switch {
	case a.Result != nil:
		paths = onlyCopies(c.State, a.Instance)
	case (a.Lost || c.Job.Output == "") && c.checkpointIsSafe(ctx): // only a job that goes on elsewhere makes its output again
	case c.Job.Output != "":
		paths = []string{c.Job.Output}
	case c.Job.Checkpoint != "":
		paths = []string{agent.CheckpointSource(c.Job.Checkpoint).Dir}
	}
	for _, path := range paths {
		if !slices.Contains(c.Collected, path) && !slices.Contains(c.Collected, ".") && (path != c.Job.Output || !c.outputIsStored(ctx)) {
			return path
		}
	}
	return ""
}

// outputIsStored reports whether the live attempt's agent has put the results in the store.
func (c *controller) outputIsStored(ctx context.Context) bool {
	store, _ := c.reachableStore() // then they are not known to be there
	if store == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	m, err := checkpoint.Latest(ctx, store, agent.OutputName(c.Name), c.ID)
	return err == nil && m.RunID == c.ID && m.Attempt == c.Live().Number
}

// toSpare is wouldErase, once the market has been asked whether there still is a disk to spare.
func (c *controller) toSpare(ctx context.Context) string {
	path := c.wouldErase(ctx)
	if path == "" {
		return ""
	}
	if off, gone := errors.AsType[machineOff](c.observe(ctx)); gone {
		c.markOff(off.claim, time.Time{})
		return ""
	}
	return path
}

// NeedsAHand returns a reminder of a machine that bills until the user does something, or nil.
func (s Sighting) NeedsAHand() *msg.Message {
	switch a := s.Live(); {
	case s.Driven || a == nil || a.Claim != 0 || !a.OffSince.IsZero() || a.Ownership != ledger.Created:
	case a.Phase != ledger.Kept && !a.SelfStopping:
		return msg.NobodyAttached.With("instance", a.Instance, "run", s.ID)
	case a.Phase == ledger.Kept && a.Spared != "" && !slices.Contains(s.Collected, a.Spared):
		return msg.KeptUnsafe.With("instance", a.Instance, "path", a.Spared, "run", s.ID)
	case a.Phase == ledger.Kept && a.Spared != "":
		return msg.SafeToStop.With("instance", a.Instance, "run", s.ID)
	}
	return nil
}

// spare leaves a machine on whose stop would erase that path.
func (c *controller) spare(path string) error {
	a := c.Live()
	reason := msg.KeptUnsafe.With("instance", a.Instance, "path", path, "run", c.ID)
	a.Phase, a.Spared, a.Lost, a.Release = ledger.Kept, path, false, false
	if c.Outcome == nil || c.Outcome.Status == 0 {
		c.Outcome = &ledger.Outcome{Status: msg.StatusFailed, Reason: reason}
	}
	c.checkWrite(c.env.Ledger.RefuseStop(c.ID))
	c.emit(&event.Billing{Instance: a.Instance, Reason: reason})
	return departure{c.Outcome.Status}
}
