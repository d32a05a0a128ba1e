package pool

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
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
	"keys":    (*history).judgeKeys,
	"moves":   func(h *history) []string { return h.w.judgeMoves() },
}

// verdict returns each violation after its judge's name.
func (h *history) verdict(judges map[string]func(*history) []string) (violations []string) {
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

// judgeKeys finds the account's token on any rented disk, and the user's other keys on a stranger's machine once the runs are over.
func (h *history) judgeKeys() (violations []string) {
	for _, r := range h.ours() {
		home := h.w.machines.Home(r.id)
		if r.status == destroyed || !exists(home) {
			continue
		}
		secrets := []string{sandbox.Token}
		if r.onVast {
			secrets = append(secrets, sandbox.ChatSecret, "sandbox-store-key")
		}
		for name, content := range testfiles.Read(h.w, home) {
			if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(content, secret) }) {
				violations = append(violations, fmt.Sprintf("%s on %s holds a key", name, r.id))
			}
		}
	}
	return violations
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
