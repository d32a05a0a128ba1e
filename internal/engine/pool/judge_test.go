package pool

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// rental is an instance as its market knows it.
type rental struct {
	id, status              string
	billing, timed, tooDear bool
	yuan                    float64
}

// rentals includes those that have been deleted.
func rentals(w *world) (all []rental) {
	for _, i := range w.market.Instances() {
		all = append(all, rental{i.ID, i.Status, i.Billing(), !i.StopsAt.IsZero(), i.Host == dearHost, i.Spent})
	}
	for _, i := range w.market.Released() {
		all = append(all, rental{id: i.ID, status: "destroyed", tooDear: i.Host == dearHost, yuan: i.Spent})
	}
	for _, i := range w.vast.Instances() {
		all = append(all, rental{id: i.ID, status: i.Status, billing: i.Billing(), yuan: i.Spent * yuanPerDollar})
	}
	for _, i := range w.vast.Destroyed() {
		all = append(all, rental{id: i.ID, status: "destroyed", yuan: i.Spent * yuanPerDollar})
	}
	return all
}

func (h *history) ours(w *world) []rental {
	all := rentals(w)
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(all, func(r rental) bool { return h.theirs[r.id] })
}

// startJudge watches the markets, and returns the function that gives the verdict.
func (h *history) startJudge(w *world) func() []string {
	var violations []string
	ctx, stop := context.WithCancel(w.Context())
	var watching sync.WaitGroup
	watching.Go(func() {
		for len(violations) == 0 && clock.Sleep(ctx, 5*time.Second) == nil {
			if on := slices.DeleteFunc(h.ours(w), func(r rental) bool { return !r.billing }); len(on) > 1 {
				violations = append(violations, fmt.Sprintf("%s and %s bill at once at %s", on[0].id, on[1].id, time.Now().Format(time.TimeOnly)))
			}
		}
	})
	return func() []string {
		stop()
		watching.Wait()
		return slices.Concat(violations, h.judgeAccount(w), h.judgeMoney(w), judgeLogs(w), h.judgeWork(w), h.judgeSwitchOffs(w), h.judgeResults(w), h.judgeDeadline(w), judgeClones(w))
	}
}

func (h *history) judgeAccount(w *world) (violations []string) {
	for _, r := range rentals(w) {
		switch theirs := h.theirs[r.id]; {
		case theirs && (r.status != "running" && !h.failsToBoot(w, r.id) || r.timed) && !toldOfTimer(w, r.id):
			violations = append(violations, "the user's own "+r.id+" was touched")
		case !theirs && r.billing && !reported(w, r.id):
			violations = append(violations, r.id+" bills untold")
		}
	}
	return violations
}

func reported(w *world, id string) bool {
	return slices.ContainsFunc(w.seen("billing"), func(e event.Event) bool {
		billing, _ := e.Body.(*event.Billing)
		// An order that could not be settled is reported by the name that it was given.
		return !billing.Intended && (billing.Instance == id || msg.OrderUnsettled.Is(billing.Reason))
	})
}

func toldOfTimer(w *world, id string) bool {
	return slices.ContainsFunc(w.seen("error"), func(e event.Event) bool {
		failure, _ := e.Body.(*event.Error)
		return msg.TimerNotCleared.Is(failure.Message) && strings.Contains(failure.In(msg.English), id)
	})
}

// leftToTheUser reports whether the instance came on without proof that snipe started it.
func leftToTheUser(w *world, id string) bool {
	return slices.ContainsFunc(w.seen("billing"), func(e event.Event) bool {
		billing, _ := e.Body.(*event.Billing)
		return billing.Instance == id && msg.MayBeOurs.Is(billing.Reason)
	})
}

func (h *history) failsToBoot(w *world, id string) bool {
	onHostA := slices.ContainsFunc(w.market.Instances(), func(i sandbox.Instance) bool { return i.ID == id && i.Host == hostA })
	return onHostA && h.markets.autodl.Hosts[0].FailsToBoot
}

// beyondReach reports whether the user was told that a machine which cannot stop itself could not be stopped, or given a timer.
func (h *history) beyondReach(w *world, id string) bool {
	return h.onlyTimer && slices.ContainsFunc(slices.Concat(w.seen("warning"), w.seen("billing")), func(e event.Event) bool {
		if billing, ok := e.Body.(*event.Billing); ok {
			return billing.Instance == id && msg.StillBilling.Is(billing.Reason)
		}
		warning, _ := e.Body.(*event.Warning)
		return msg.NoBackstop.Is(warning.Message)
	})
}

func (h *history) judgeMoney(w *world) (violations []string) {
	for _, bid := range w.vast.Bids() {
		if yuan := float64(bid.Price) / 1000 * yuanPerDollar; yuan > maxPrice+0.005 { // the stand-in rounds
			violations = append(violations, fmt.Sprintf("a bid of ¥%.3f was above the limit", yuan))
		}
		// A request takes a moment to arrive, and a clock that has jumped has another hour.
		if h.tariff && !h.forgetful && bid.Price > max(tariffAt(bid.At), tariffAt(bid.At.Add(-time.Second))) {
			violations = append(violations, fmt.Sprintf("a bid of %d at %v was above the tariff", bid.Price, bid.At))
		}
	}
	// The budget is the agent's to hold, so it has no say before that runs. A stop takes a moment too.
	spent, pardon := 0.0, h.pardon+w.machines.TimeUnguarded()
	for _, i := range w.vast.Instances() { // one that comes on after its job waits for its owner
		woken := 0
		paths, _ := filepath.Glob(filepath.Join(w.dir, i.ID, ".snipe", "attempts", "*", "events.jsonl"))
		for _, path := range paths {
			events, _ := os.ReadFile(path)
			woken += bytes.Count(events, []byte(`"type":"woke"`))
		}
		pardon += time.Duration(max(i.Boots-1-woken, 0)) * 10 * time.Minute
	}
	for _, r := range h.ours(w) {
		if pardon += h.markets.autodl.Timing.Boot + 15*time.Second; w.machines.Guarded(r.id) && !leftToTheUser(w, r.id) || !reported(w, r.id) {
			if !h.beyondReach(w, r.id) {
				spent += r.yuan
			}
		}
		// Where only an order tells the price, such a machine must at least not be used.
		if r.tooDear && (!h.traits.Blind || w.machines.Guarded(r.id)) {
			violations = append(violations, "an order was above the limit")
		}
	}
	if h.budget > 0 && spent > h.budget+pardon.Hours()*maxPrice {
		violations = append(violations, fmt.Sprintf("¥%.3f is over the budget, with %v pardoned", spent, pardon))
	}
	return violations
}

// judgeLogs finds a line that was lost or doubled on its way.
func judgeLogs(w *world) (violations []string) {
	state, err := w.env.Ledger.Find("")
	if err != nil {
		return nil
	}
	for _, a := range state.Attempts {
		here, _ := os.ReadFile(w.env.Ledger.LogPath(state.ID, state.Folder(a)))
		there, _ := os.ReadFile(filepath.Join(w.dir, state.LeaseOf(a).Instance, state.LeaseOf(a).AgentRoot(), "attempts", state.Folder(a), "job.log"))
		// The agent's last event comes after all of the output.
		events, _ := os.ReadFile(filepath.Join(w.dir, state.LeaseOf(a).Instance, state.LeaseOf(a).AgentRoot(), "attempts", state.Folder(a), "events.jsonl"))
		sawEnd := bytes.Contains(events[:min(int(a.EventsRead), len(events))], []byte(`"type":"finished"`))
		if !bytes.HasPrefix(there, here) || sawEnd && len(here) != len(there) {
			violations = append(violations, fmt.Sprintf("the log %q came here as %q", there, here))
		}
	}
	return violations
}

// judgeWork finds a job that was run again after it had ended, and a machine that was deleted with the only checkpoint.
func (h *history) judgeWork(w *world) (violations []string) {
	ended, lastStart := w.machines.JobTimes()
	sameMoment := slices.ContainsFunc(h.mishapTimes, func(at time.Time) bool { return at.Sub(ended).Abs() < protocol.LeaseTime })
	if !ended.IsZero() && lastStart.After(ended) && !sameMoment {
		violations = append(violations, "the job was run again after it had ended")
	}
	stored := slices.ContainsFunc(w.bucket.Keys(), func(key string) bool { return strings.Contains(key, "/manifests/") })
	for _, r := range h.ours(w) {
		saved, _ := filepath.Glob(filepath.Join(w.dir, r.id, "out", "epoch"))
		onDataDisk, _ := filepath.Glob(filepath.Join(w.dir, r.id, "*", "out", "epoch"))
		if r.status == "destroyed" && len(saved)+len(onDataDisk) > 0 && !stored {
			violations = append(violations, r.id+" was deleted with the only checkpoint")
		}
	}
	return violations
}

// judgeDeadline finds work that was counted and not done, and a run that a move has ended.
func (h *history) judgeDeadline(w *world) (violations []string) {
	state, err := w.env.Ledger.Find("")
	if h.work == 0 || err != nil {
		return nil
	}
	var safe time.Duration
	for _, a := range state.Attempts {
		safe += a.Safe
	}
	// An upload begins a little after its epoch has ended.
	if safe > h.work+time.Duration(len(state.Attempts))*time.Minute {
		violations = append(violations, fmt.Sprintf("%v of %v counts as done", safe, h.work))
	}
	if a := state.Attempt(); a != nil && a.Moved() && state.Outcome != nil && state.Outcome.Status == msg.StatusInterrupted && !state.StopRequested &&
		!slices.ContainsFunc(h.happened, func(what string) bool { return strings.HasSuffix(what, "Ctrl-C") }) {
		violations = append(violations, "a move ended the run")
	}
	return violations
}

// judgeResults finds a machine that snipe deleted with results that are nowhere else.
func (h *history) judgeResults(w *world) (violations []string) {
	_, err := os.Stat(filepath.Join(w.dir, "results", "summary"))
	takenAway := slices.ContainsFunc(h.happened, func(what string) bool { return strings.HasSuffix(what, "power cut") })
	if err == nil || takenAway || !strings.Contains(h.line, "--output results") {
		return nil
	}
	for _, r := range h.ours(w) {
		if _, err := os.Stat(filepath.Join(w.dir, r.id, "results", "summary")); err == nil && r.status == "destroyed" {
			violations = append(violations, r.id+" was deleted with the only results")
		}
	}
	return violations
}

// judgeSwitchOffs finds a power-off that was taken for a loss.
func (h *history) judgeSwitchOffs(w *world) (violations []string) {
	ended, _ := w.machines.JobTimes()
	for id, at := range h.switchedOff {
		if slices.ContainsFunc(w.seen("ordered"), func(e event.Event) bool { return e.Time.After(at) }) {
			violations = append(violations, "another machine was rented after "+id+" was switched off")
		}
		deleted := slices.ContainsFunc(w.market.Released(), func(i sandbox.Instance) bool { return i.ID == id })
		if deleted && (ended.IsZero() || ended.After(at)) && !strings.Contains(h.line, "--budget") {
			violations = append(violations, id+" was deleted after it was switched off")
		}
	}
	return violations
}
