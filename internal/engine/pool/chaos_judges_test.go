package pool

import (
	"slices"

	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// judges look at a history once it is over. Each returns the violations of one promise, and each has a planted bug to catch.
var judges = map[string]func(*history) []string{
	"one rental":      func(h *history) []string { return h.bills.atOnce },
	"while it lasted": func(h *history) []string { return h.noticed },
	"no bill is left": (*history).judgeLastBills,
	"only ours":       (*history).judgeOwnership,
	"price":           (*history).judgePrices,
	"budget":          (*history).judgeBudget,
	"cost":            (*history).judgeCost,

	"logs":      (*history).judgeLogs,
	"once":      (*history).judgeRepeats,
	"only copy": (*history).judgeDeletions,
	"power-off": (*history).judgeSwitchOffs,
	"deadline":  (*history).judgeDeadline,
	"clones":    (*history).judgeClones,

	"success":  (*history).judgeSuccess,
	"progress": (*history).judgeProgress,
	"queues":   (*history).judgeQueues,

	"rate":    (*history).judgeRate,
	"secrets": func(h *history) []string { return h.w.judgeSecrets() },
	"moves":   func(h *history) []string { return h.w.judgeMoves() },
}

// verdict returns each violation after its judge's name.
func (h *history) verdict() (violations []string) {
	h.bills.stop()
	h.final = h.states()
	for name, judge := range judges {
		for _, violation := range judge(h) {
			violations = append(violations, name+": "+violation)
		}
	}
	slices.Sort(violations)
	return slices.Compact(violations)
}

// judgeRate allows each of two processes its own rate where the ledger cannot tell one of the other's requests.
func (h *history) judgeRate() []string {
	if h.struck(fullDisk, clockJump) && h.struck(stopCommand, fetchCommand, statusCommand) {
		h.w.accounts = 2
	}
	return h.w.judgeRate()
}

// told returns the bodies of one type that the user was shown.
func told[Body event.Body](w *world) (all []Body) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, e := range w.events {
		if body, ok := e.Body.(Body); ok {
			all = append(all, body)
		}
	}
	return all
}

// toldOf reports whether the user was told, for that reason, that an instance may be billing.
func toldOf(w *world, instance string, reason *msg.Template) bool {
	return slices.ContainsFunc(told[*event.Billing](w), func(b *event.Billing) bool { return b.Instance == instance && reason.Is(b.Reason) })
}
