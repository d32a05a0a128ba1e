package pool

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// A stray is a machine of the run's that is on, or may come on, although the run has no use for it:
// one that a void order made after all, or a lost one that was kept and wakes.

// strayWatch is how often the account is listed while there may be one.
const strayWatch = time.Minute

func (m *market) remember(claims []provider.Claim) {
	m.listedAt, m.existing = time.Now(), m.existing[:0]
	for _, claim := range claims {
		m.existing = append(m.existing, claim.ID)
	}
}

// listClaims lists the account, and stops the strays in it. What fails is tried again at the next listing.
func (c *controller) listClaims(ctx context.Context, m *market) ([]provider.Claim, error) {
	claims, err := c.claimsOn(ctx, m)
	if err != nil {
		return nil, err
	}
	if m.remember(claims); c.peeking {
		return claims, nil
	}
	void, kept, ctx := c.voidNames(), c.keptAndWaking(m), ratelimit.For(ctx, ratelimit.Stop)
	for _, claim := range claims {
		on := !claim.State.Off() && claim.State != provider.Stopping
		late := slices.Contains(void, claim.Name) && !slices.ContainsFunc(c.Attempts, func(a model.Attempt) bool { return a.Instance == claim.ID })
		releaser, deletable := provider.As[provider.Releaser](m.Provider)
		if deletable && late {
			deletable, _ = c.mayDelete(ctx, claim.ID, neverUsed)
		}
		switch {
		case late && deletable && m.traits().Wakes:
			c.reportStray(claim.ID, msg.LateInstance.With("instance", claim.ID))
			_ = releaser.Release(ctx, claim.ID)
		case late && on:
			if c.reportStray(claim.ID, msg.LateInstance.With("instance", claim.ID)); claim.State == provider.Running {
				_ = m.Provider.Stop(ctx, claim.ID)
			}
		case on && slices.Contains(kept, claim.ID):
			c.reportStray(claim.ID, msg.LostCameBack.With("instance", claim.ID))
			_ = m.Provider.Stop(ctx, claim.ID)
		}
	}
	return claims, nil
}

func (c *controller) reportStray(id string, reason *msg.Message) {
	if !c.strays[id] {
		c.strays[id] = true
		c.emit(&event.Billing{Instance: id, Reason: reason})
	}
}

// watchForStrays lists the accounts that may have one, at times when nothing else would.
func (c *controller) watchForStrays(ctx context.Context) {
	for _, m := range c.markets {
		if !c.peeking && time.Since(m.listedAt) >= strayWatch && c.mayHaveStrays(m) {
			m.listedAt = time.Now()
			_, _ = c.listClaims(ratelimit.For(ctx, ratelimit.Reconcile), m) // tried again in a while
		}
	}
}

func (c *controller) mayHaveStrays(m *market) bool {
	return !m.voidAt.IsZero() && time.Since(m.voidAt) < time.Hour || len(c.keptAndWaking(m)) > 0
}

// keptAndWaking lists the lost spot machines that were kept. Only those come on by themselves: any other was started by its owner.
func (c *controller) keptAndWaking(m *market) (ids []string) {
	for _, a := range c.Attempts {
		ids = slices.DeleteFunc(ids, func(id string) bool { return id == a.Instance })
		if a.Account == m.Name && a.Lost && a.Spot() && a.Phase == model.Closed && !a.Release && !slices.Contains(c.Job.Instances, a.Instance) {
			ids = append(ids, a.Instance)
		}
	}
	if len(ids) > 0 { // a later run may have been told to use one
		open, _ := c.env.Ledger.Recent(0)
		ids = slices.DeleteFunc(ids, func(id string) bool {
			return slices.ContainsFunc(open, func(run model.State) bool { return slices.Contains(run.Job.Instances, id) })
		})
	}
	return ids
}

// voidNames are those of the orders that are believed to have made nothing.
func (c *controller) voidNames() []string {
	intents, _ := c.env.Ledger.Intents(c.ID) // this is a second line of defence
	var names []string
	for _, intent := range intents {
		if intent.Name != "" && (intent.State == model.Void || intent.State == model.Refused) {
			names = append(names, intent.Name)
		}
	}
	return names
}

// noteVoidOrders lets a new process carry on the watch that an earlier one began.
func (c *controller) noteVoidOrders() {
	intents, _ := c.env.Ledger.Intents(c.ID) // as above
	for _, intent := range intents {
		if m := c.marketNamed(intent.Account); m != nil && intent.State == model.Void {
			m.voidAt = time.Now()
		}
	}
}

// made reports whether a claim provably comes from one of that run's orders.
func made(run *model.State, claim provider.Claim) bool {
	return strings.HasPrefix(claim.Name, "snipe-"+run.ID+"-") ||
		slices.ContainsFunc(run.Attempts, func(a model.Attempt) bool {
			return a.Instance == claim.ID && a.Made()
		})
}
