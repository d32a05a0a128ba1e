package hunt

import (
	"cmp"
	"time"

	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// beginPace gives a watch its fast start, if it is to have one.
func (h *Hunt) beginPace(w *Watch) {
	h.began = cmp.Or(h.began, time.Now())
	if w.Contested && !h.Eager {
		w.pace.eagerUntil = time.Now().Add(FastStart)
		h.Emit(&event.Notice{Message: msg.StartsFast.With("account", w.Account.Name, "every", w.Account.Limiter.Spacing(), "duration", FastStart)})
	}
}

// suggestEager follows an empty poll. It speaks after a lost race or a long wait, unless the price limit is what keeps the user waiting.
func (h *Hunt) suggestEager(w *Watch) {
	const longWait = 10 * time.Minute
	lostRace := len(w.missed) > 0
	if h.MaySuggestEager && !w.pace.isEager(time.Now()) && w.saidLimit.IsZero() && (lostRace || time.Since(h.began) >= longWait) {
		h.MaySuggestEager = false
		h.Emit(&event.Notice{Message: msg.EagerWouldHelp.With("every", w.Account.Limiter.Spacing())})
	}
}
