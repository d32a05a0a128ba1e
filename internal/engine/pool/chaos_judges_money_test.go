package pool

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// rental is an instance as its market knows it.
type rental struct {
	id, name, status, host string
	onVast, billing, timed bool
	spot                   bool
	yuan                   float64
	boots                  int
}

const destroyed = "destroyed"

// rentals includes those that have been deleted.
func rentals(w *world) (all []rental) {
	for _, i := range w.market.Instances() {
		all = append(all, rental{id: i.ID, name: i.Name, status: i.Status, host: i.Host, billing: i.Billing(), timed: !i.StopsAt.IsZero(), yuan: i.Spent})
	}
	for _, i := range w.market.Released() {
		all = append(all, rental{id: i.ID, name: i.Name, status: destroyed, host: i.Host, yuan: i.Spent})
	}
	for _, i := range w.vast.Instances() {
		all = append(all, rental{id: i.ID, name: i.Label, status: i.Status, onVast: true, spot: i.Spot, billing: i.Billing(), yuan: i.Spent * yuanPerDollar, boots: i.Boots})
	}
	for _, i := range w.vast.Destroyed() {
		all = append(all, rental{id: i.ID, name: i.Label, status: destroyed, onVast: true, spot: i.Spot, yuan: i.Spent * yuanPerDollar, boots: i.Boots})
	}
	return all
}

func (h *history) ours() []rental {
	all := rentals(h.w)
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(all, func(r rental) bool { return h.theirs[r.id] })
}

// billWatch reads the markets' side every few seconds.
type billWatch struct {
	h    *history
	stop func()

	mu sync.Mutex
	// inherited are the machines that earlier commands have made.
	inherited map[string]bool
	atOnce    []string
	// unguardedInBudget is how long machines had been on without an agent when the budget was last seen to hold.
	unguardedInBudget time.Duration
}

func watchBills(h *history) *billWatch {
	ctx, cancel := context.WithCancel(h.w.Context())
	var watching sync.WaitGroup
	b := &billWatch{h: h, inherited: map[string]bool{}, stop: func() { cancel(); watching.Wait() }}
	watching.Go(func() {
		for clock.Sleep(ctx, 5*time.Second) == nil {
			b.read()
		}
	})
	return b
}

// inherit is called before each command, which may have a machine of its own beside those that there are.
func (b *billWatch) inherit() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, r := range b.h.ours() {
		b.inherited[r.id] = r.billing
	}
}

func (b *billWatch) read() {
	b.mu.Lock()
	defer b.mu.Unlock()
	var on []string
	var spent float64
	for _, r := range b.h.ours() {
		spent += r.yuan
		if r.billing && !b.inherited[r.id] {
			on = append(on, r.id)
		}
	}
	if spent <= b.h.budget {
		b.unguardedInBudget = b.h.w.machines.TimeUnguarded()
	}
	most := max(b.h.machines, 1)
	if b.h.machines > 0 && b.h.struck(visit) { // one that is left on for its visitor is no longer the sweep's
		most++
	}
	if len(on) > most && b.h.machines > 0 { // one that a sweep could not prove to be its own is left to the user
		on = slices.DeleteFunc(on, func(id string) bool { return b.h.toldOfBill(rental{id: id}) && !b.h.w.machines.Guarded(id) })
	}
	if len(on) > most && b.atOnce == nil && !b.h.startsMachineToFetch() {
		b.atOnce = []string{fmt.Sprintf("%v bill at once at %s", on, timeOfDay(time.Now()))}
	}
}

// startsMachineToFetch reports whether a fetch has a run of its own beside another.
func (h *history) startsMachineToFetch() bool {
	open, _ := h.w.env.Ledger.Recent(0)
	return len(open) > 1 && slices.ContainsFunc(open, func(run model.State) bool { return run.Job.Fetches != "" })
}

// toldOfBill reports whether the user was warned that a machine may be billing.
func (h *history) toldOfBill(r rental) bool {
	return slices.Contains(h.warnedOf(), r.id)
}

// warnedOf returns the machines that the user was warned of. A warning of an order without an answer names the order, and so stands for
// one machine: that of the same name, or the first without a name on a market that forgets them.
func (h *history) warnedOf() (ids []string) {
	ours := h.ours()
	var orders []string
	for _, b := range told[*event.Billing](h.w) {
		named := slices.IndexFunc(ours, func(r rental) bool { return r.id == b.Instance || r.name == b.Instance })
		switch {
		case b.Intended:
		case named >= 0:
			ids = append(ids, ours[named].id)
		case msg.OrderUnsettled.Is(b.Reason) && !slices.Contains(orders, b.Instance):
			orders = append(orders, b.Instance)
		}
	}
	for _, r := range ours {
		if len(orders) > 0 && r.name == "" && r.id != original && !slices.Contains(ids, r.id) && !h.w.machines.Guarded(r.id) {
			ids, orders = append(ids, r.id), orders[1:]
		}
	}
	return ids
}

// judgeUntoldBills is for the time when the user has long been away. A machine may then be on only if they were warned, or are keeping it.
func (h *history) judgeUntoldBills() (violations []string) {
	for _, r := range h.ours() {
		if r.billing && !h.toldOfBill(r) && !h.isKept(r.id) {
			violations = append(violations, r.id+" bills untold")
		}
	}
	return violations
}

// isKept reports whether an open run answers for a machine that a command has asked to keep.
func (h *history) isKept(instance string) bool {
	return h.usedByOpenRun(instance) && slices.ContainsFunc(h.runs, func(run playedRun) bool { return run.has("--then keep") })
}

// judgeLastBills is for the time when every run has been resumed or stopped on a calm day. Only what snipe cannot prove its own may be on.
func (h *history) judgeLastBills() (violations []string) {
	for _, r := range h.ours() {
		if r.billing && !toldOf(h.w, r.id, msg.MayBeOurs) {
			violations = append(violations, r.id+" still bills")
		}
	}
	return violations
}

func (h *history) judgeOwnership() (violations []string) {
	for _, r := range rentals(h.w) {
		failsToBoot := r.host == hostA && h.markets.autodl.Hosts[0].FailsToBoot
		touched := r.status != "running" && !failsToBoot || r.timed
		if h.theirs[r.id] && touched && !h.toldOfTimer(r.id) {
			violations = append(violations, "the user's own "+r.id+" was touched")
		}
	}
	return violations
}

func (h *history) toldOfTimer(id string) bool {
	return slices.ContainsFunc(told[*event.Error](h.w), func(e *event.Error) bool {
		return msg.TimerNotCleared.Is(e.Message) && strings.Contains(e.In(msg.English), id)
	})
}

func (h *history) judgePrices() (violations []string) {
	for _, bid := range h.w.vast.Bids() {
		if yuan := float64(bid.Price) / 1000 * yuanPerDollar; yuan > maxPrice+0.005 { // the fake market rounds
			violations = append(violations, fmt.Sprintf("a bid of ¥%.3f was above the limit", yuan))
		}
		// A request takes a moment to arrive, and a clock that has jumped has another hour.
		if h.tariff && !h.struck(clockJump) && bid.Price > max(tariffAt(bid.At), tariffAt(bid.At.Add(-time.Second))) {
			violations = append(violations, fmt.Sprintf("a bid of %d at %v was above the tariff", bid.Price, bid.At))
		}
	}
	for _, r := range h.ours() {
		// Where only an order tells the price, such a machine must at least not be used.
		if r.host == dearHost && (!h.traits.Blind || h.w.machines.Guarded(r.id)) {
			violations = append(violations, "an order was above the limit")
		}
	}
	return violations
}

// judgeBudget leaves out the machines that nothing could stop, if the user was told of them.
func (h *history) judgeBudget() []string {
	if h.budget == 0 {
		return nil
	}
	var spent float64
	for _, r := range h.ours() {
		if !h.beyondReach(r) {
			spent += h.knowableCost(r)
		}
	}
	tolerance := h.budgetTolerance()
	cards := 1.0
	if slices.ContainsFunc(h.commands, func(c command) bool { return c.has("--gpus 2") }) {
		cards = 2
	}
	if spent > h.budget+tolerance.Hours()*cards*h.highestPrice() {
		return []string{fmt.Sprintf("¥%.3f is over the budget, with a tolerance of %v", spent, tolerance)}
	}
	return nil
}

// budgetTolerance is the machine time that no budget can be held to.
func (h *history) budgetTolerance() time.Duration {
	const oneStop = 15 * time.Second
	// A machine that comes back on unwanted stays on for a while, because someone may have started it: see docs/reference/prices.md.
	const waitForOwner, waitForFetch = 10 * time.Minute, 4 * time.Minute
	// The budget is the agent's to hold, so it has no say while none runs.
	tolerance := oneStop + h.setBack + h.w.machines.TimeUnguarded() - h.bills.unguardedInBudget
	if h.onlyTimer { // which stands behind the limit, and may not be set that soon
		tolerance += market.LimitMargin + 5*time.Minute
	}
	for _, r := range h.ours() {
		events := h.eventsOn(r.id)
		afterItsJob := max(r.boots-1-strings.Count(events, `"type":"woke"`), 0)
		unwanted := strings.Count(events, `"no_word_after_wake"`) + strings.Count(events, `"moved_on"`)
		wait := waitForOwner
		if r.spot {
			wait = waitForFetch
		}
		tolerance += time.Duration(afterItsJob)*waitForOwner + time.Duration(unwanted)*wait
	}
	return tolerance
}

// eventsOn returns all that the agent has recorded on an instance.
func (h *history) eventsOn(instance string) (events string) {
	for _, run := range h.states() {
		for _, a := range run.Attempts {
			if run.LeaseOf(a).Instance == instance {
				events += h.agentFile(&run, a, "events.jsonl")
			}
		}
	}
	return events
}

// highestPrice is that of any machine that the history has had, in yuan an hour.
func (h *history) highestPrice() (yuan float64) {
	for _, r := range h.ours() {
		if at := slices.IndexFunc(h.markets.autodl.Hosts, func(host sandbox.Host) bool { return host.ID == r.host }); at >= 0 {
			yuan = max(yuan, float64(h.markets.autodl.Hosts[at].Price)/1000)
		}
	}
	for _, bid := range h.w.vast.Bids() {
		yuan = max(yuan, float64(bid.Price)/1000*yuanPerDollar)
	}
	for _, i := range slices.Concat(h.w.vast.Instances(), h.w.vast.Destroyed()) {
		yuan = max(yuan, float64(i.Price)/1000*yuanPerDollar)
	}
	return yuan
}

func (h *history) beyondReach(r rental) bool {
	hadNoAgent := !h.w.machines.Guarded(r.id) || toldOf(h.w, r.id, msg.MayBeOurs)
	hadNoTimer := slices.ContainsFunc(told[*event.Warning](h.w), func(w *event.Warning) bool { return msg.NoShutdownTimer.Is(w.Message) })
	return hadNoAgent && h.toldOfBill(r) || h.onlyTimer && (hadNoTimer || toldOf(h.w, r.id, msg.StillBilling))
}

// knowableCost leaves out what a machine has cost under an order that is recorded as having left no trace, if a fault explains that:
// the machine was ended before any listing showed it, or it came and went while the ledger could not be written.
func (h *history) knowableCost(r rental) (yuan float64) {
	switch {
	case !slices.ContainsFunc(told[*event.Notice](h.w), func(n *event.Notice) bool { return msg.OrderVoid.Is(n.Message) }):
		return r.yuan
	case h.struck(fullDisk) && r.status == destroyed && !h.wasLeased(r.id):
		return 0
	}
	return r.yuan - h.endedUnseen[r.id]
}

// judgeCost finds machine time that `snipe cost` does not count. It keeps to the markets whose machines never come back on by themselves.
func (h *history) judgeCost() []string {
	if slices.ContainsFunc(h.ours(), func(r rental) bool { return r.onVast }) || h.struck(clockJump) {
		return nil
	}
	var spent, counted float64
	var leases int
	for _, r := range h.ours() {
		if !toldOf(h.w, r.id, msg.MayBeOurs) {
			spent += h.knowableCost(r)
		}
	}
	for _, run := range h.states() {
		if slices.ContainsFunc(run.Pool.Leases, func(l *model.Lease) bool { return l.Rented() && l.Currency() == "" }) {
			return nil // its cost is shown as not known
		}
		leases += len(run.Pool.Leases)
		for _, cost := range run.Pool.Costs(time.Now()) {
			counted += float64(cost.Amount) / float64(bidding.One)
		}
	}
	tolerance := time.Duration(leases) * time.Minute
	if counted < spent-tolerance.Hours()*h.highestPrice() {
		return []string{fmt.Sprintf("¥%.3f is counted of ¥%.3f", counted, spent)}
	}
	return nil
}
