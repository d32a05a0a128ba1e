package pool

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Held is a machine that snipe holds or has left, or a name that has none.
type Held struct {
	Name string `json:"name,omitempty"`
	// Run is the one that has it on, or had it last.
	Run   string    `json:"run,omitempty"`
	State HeldState `json:"state"`
	event.Machine
	// Cost is all that snipe has counted for it, and PerHour what it costs as it is now. Both are in the machine's currency.
	Cost    bidding.Decimal `json:"cost"`
	PerHour bidding.Decimal `json:"per_hour"`
	// Uses are what keeps it on. StopsAt is when it stops if it is idle from now on, and WipedAt when the market deletes its disk.
	Uses    []protocol.Use `json:"uses,omitempty"`
	StopsAt time.Time      `json:"stops_at,omitzero"`
	WipedAt time.Time      `json:"wiped_at,omitzero"`

	record model.Machine
	// last is the last run that had its bill, and lease that run's lease on it.
	last  *model.State
	lease *model.Lease
	// listed is how the market shows a machine that no run holds. It is zero if that is not known.
	listed provider.Claim
}

// HeldState is where a machine stands.
type HeldState string

// The states.
const (
	HeldStarting HeldState = "starting"
	HeldOn       HeldState = "on"
	// HeldUnattended is on, and no run answers for it.
	HeldUnattended HeldState = "on_unattended"
	HeldOff        HeldState = "off"
	// HeldServer is a name for a lab server, and HeldNone one that has no machine.
	HeldServer HeldState = "server"
	HeldNone   HeldState = "none"
)

var heldStates = map[HeldState]*msg.Template{
	HeldStarting: msg.StateStarting, HeldOn: msg.StateOn, HeldUnattended: msg.StateOnUnattended, HeldOff: msg.StateOff,
	HeldServer: msg.StateServer, HeldNone: msg.StateNoMachine,
}

// Message words the state.
func (s HeldState) Message() *msg.Message { return heldStates[s].With() }

// MainUse words what keeps the machine on, or returns nil.
func (h *Held) MainUse() *msg.Message {
	if len(h.Uses) == 0 {
		return nil
	}
	return protocol.MainUse(h.Uses).Message()
}

// Inventory lists the named machines, and then the others that a run holds or that snipe has made. It can change nothing on a market.
// What cannot be asked is passed to unchecked, and shown as the ledger has it.
func Inventory(ctx context.Context, env *engine.Env, unchecked func(*msg.Message)) ([]Held, error) {
	v := inventory{env: env, unchecked: unchecked, open: map[string]Refreshed{}, listings: map[[2]string]*listing{}}
	open, err := env.Ledger.Recent(0)
	if err != nil {
		return nil, err
	}
	for _, run := range open {
		if l := run.Live(); l != nil && l.Bills() {
			v.refresh(ctx, &run)
		}
	}
	all, err := v.named(ctx)
	if err != nil {
		return nil, err
	}
	machines, err := env.Ledger.Machines()
	for _, machine := range machines {
		if slices.ContainsFunc(all, func(h Held) bool { return h.Account == machine.Account && h.Instance == machine.Instance }) {
			continue
		}
		held, err := v.rental(ctx, machine, machine.MadeBy != "")
		if err != nil {
			return nil, err
		} else if held.State != HeldNone {
			all = append(all, held)
		}
	}
	return all, err
}

// inventory is one call of [Inventory].
type inventory struct {
	env       *engine.Env
	unchecked func(*msg.Message)
	open      map[string]Refreshed
	// listings are by configuration and account. One is nil if it could not be had.
	listings map[[2]string]*listing
}

type listing struct {
	account   *account.Account
	instances []provider.Claim
}

func (v inventory) refresh(ctx context.Context, run *model.State) {
	seen := Refresh(ctx, v.env, run)
	if seen.Stale != nil {
		v.unchecked(msg.NotFresh.With("run", run.Name, "detail", seen.Stale))
	}
	v.open[run.ID] = seen
}

func (v inventory) named(ctx context.Context) ([]Held, error) {
	all := []Held{}
	for _, name := range v.env.Ledger.Definitions().Names() {
		n, err := FindNamed(v.env, name)
		if err != nil {
			return nil, err
		}
		held := Held{State: HeldNone}
		switch {
		case !n.Exists():
		case !n.Lease.Rented():
			held = Held{State: HeldServer, Run: n.Run.ID, Machine: n.Lease.Describe(n.Lease.Account), last: n.Run, lease: n.Lease}
		default:
			if held, err = v.rental(ctx, n.Machine, true); err != nil {
				return nil, err
			}
		}
		if n.Latest != nil && n.Latest.Outcome == nil {
			held.State, held.Run = HeldStarting, n.Latest.ID
		}
		held.Name = name
		all = append(all, held)
	}
	return all, nil
}

// rental describes a machine. Its state is HeldNone if it is gone, or if no run holds it and evenIfLeft is not set.
func (v inventory) rental(ctx context.Context, machine model.Machine, evenIfLeft bool) (Held, error) {
	runs, err := v.env.Ledger.RunsOn(machine.Instance)
	if err != nil {
		return Held{}, err
	}
	h := Held{State: HeldNone, record: machine}
	h.addUp(runs, v.env.Now())
	switch {
	case h.lease == nil:
	case h.lease.State != model.Closed:
		v.describeOn(&h)
	case evenIfLeft:
		v.describeLeft(ctx, &h, runs)
	}
	return h, nil
}

// addUp counts the machine's leases and stops. runs are newest first.
func (h *Held) addUp(runs []model.State, now time.Time) {
	for _, run := range runs {
		for _, l := range slices.Backward(run.Pool.Leases) {
			if !l.Bills() || l.Account != h.record.Account || l.Instance != h.record.Instance {
				continue
			}
			cost, _ := l.Cost(now)
			h.Cost += cost.Amount
			if h.lease == nil || h.lease.State == model.Closed && l.State != model.Closed {
				h.last, h.lease, h.Run, h.Machine = &run, l, run.ID, l.Describe(l.Account)
				h.Currency = l.Currency()
			}
		}
	}
	for _, stop := range h.record.Stops {
		cost, _ := stop.AsLease().Cost(now)
		h.Cost += cost.Amount
	}
}

func (v inventory) describeOn(h *Held) {
	h.State, h.PerHour = HeldOn, h.lease.PerHour()
	switch guard := v.open[h.Run].Guard; {
	case h.lease.Off():
		h.State, h.PerHour = HeldOff, h.record.DiskPrice.Amount
	case h.lease.State.Starting():
		h.State = HeldStarting
	case guard != nil:
		h.Uses, h.StopsAt = guard.Uses, guard.StopsAt(v.env.Now())
	case !h.lease.State.Kept():
		h.Uses = []protocol.Use{{Kind: protocol.UseJob, What: h.last.Name}}
	default:
		h.StopsAt = h.lease.HoldUntil
	}
}

// describeLeft asks the market about a machine that no run holds.
func (v inventory) describeLeft(ctx context.Context, h *Held, runs []model.State) {
	h.State, h.PerHour = HeldOff, h.record.DiskPrice.Amount
	listed := v.list(ctx, h.last.Pool.Config, h.Account)
	if listed == nil {
		return
	}
	noteDisks(v.env, runs, listed.account, listed.instances)
	at := slices.IndexFunc(listed.instances, func(instance provider.Claim) bool { return instance.ID == h.Instance })
	if at >= 0 {
		h.describeListed(listed.instances[at], listed.account.Provider.Traits().DiskLasts)
	} else if h.record.Identity == listed.account.Limiter.Account { // a missing instance is gone only if the listing is of the same account
		*h = Held{State: HeldNone}
	}
}

func (h *Held) describeListed(instance provider.Claim, diskLasts time.Duration) {
	h.listed = instance
	switch {
	case market.IsOn(instance) && instance.WithoutGPU:
		h.State = HeldUnattended
	case market.IsOn(instance):
		h.State, h.PerHour = HeldUnattended, h.PerHour+instance.Price.Or(h.lease.Price).Amount*bidding.Decimal(instance.GPUs)
	case diskLasts > 0:
		h.WipedAt = cmp.Or(instance.StoppedAt, h.lease.Ended).Add(diskLasts)
	}
}

// list asks an account once.
func (v inventory) list(ctx context.Context, config, name string) *listing {
	key := [2]string{config, name}
	if known, asked := v.listings[key]; asked {
		return known
	}
	v.listings[key] = nil
	opened, instances, err := listAccount(ctx, v.env, config, name)
	if err != nil {
		v.unchecked(msg.AccountUnchecked.With("account", name, "detail", err))
		return nil
	}
	v.listings[key] = &listing{opened, instances}
	return v.listings[key]
}
