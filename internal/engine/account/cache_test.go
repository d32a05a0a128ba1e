package account

import (
	"context"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
)

func TestACacheLastsAMinuteByTheWallClock(t *testing.T) {
	now, asked := time.Now().Round(0), 0
	cache, a := &Cache{}, &Account{Limiter: &ratelimit.Limiter{Now: func() time.Time { return now }}}
	for _, step := range []struct {
		jump time.Duration
		want int
	}{{0, 1}, {30 * time.Second, 1}, {8 * time.Hour, 2}, {-time.Hour, 3}} {
		now = now.Add(step.jump)
		got, err := Recall(t.Context(), cache, a, "balance", func(context.Context) (int, error) { asked++; return asked, nil })
		if got != step.want || err != nil {
			t.Errorf("after %v: got answer %d, %v, want %d", step.jump, got, err, step.want)
		}
	}
}
