package hunt

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/provider"
)

// shelf is a market whose poll takes a while, and shows a card from some time on.
type shelf struct {
	provider.Search
	takes   time.Duration
	stocked time.Time
}

func (s shelf) Look(ctx context.Context, _ int) (page provider.Page, _ error) {
	if time.Now().After(s.stocked) {
		page.Offers = []provider.Offer{{Host: "pool", Idle: 1}}
	}
	return page, clock.Sleep(ctx, s.takes)
}

func (s shelf) watch(name string, blind bool) *Watch {
	return &Watch{
		Account: &account.Account{Name: name, Config: config.Account{Provider: name}, Limiter: &ratelimit.Limiter{Account: name, Rate: ratelimit.DefaultRate, Now: clock.System}},
		Source:  &Market{Search: s, Request: provider.Request{GPUs: 1}, Blind: blind},
	}
}

func TestABlindMarketHidesNeitherASlowOneNorAFastOne(t *testing.T) {
	const stocked, never = 10 * time.Minute, 24 * time.Hour
	for name, c := range map[string]struct{ slow, fast, within time.Duration }{
		"slow": {stocked, never, 200 * time.Second},
		"fast": {never, stocked, 10 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, tries := time.Now(), 0
			h := &Hunt{Eager: true, Deadline: began.Add(stocked + c.within), Now: clock.System, Random: func() float64 { return 0 }, Emit: func(event.Body) {}}
			h.Watches = []*Watch{
				shelf{}.watch("blind", true),
				shelf{takes: 90 * time.Second, stocked: began.Add(c.slow)}.watch("slow", false),
				shelf{takes: time.Second, stocked: began.Add(c.fast)}.watch("fast", false),
			}
			find, err := h.Next(t.Context())
			for ; err == nil && find.Blind; tries++ {
				h.Missed(find)
				find, err = h.Next(t.Context())
			}
			if err != nil || find.Watch.Account.Name != name || tries < 5 {
				t.Errorf("the card on the %s market: %v, after %d blind tries", name, err, tries)
			}
		})
	}
}

func TestASinglePollWaitsForASlowMarketBesideABlindOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := &Hunt{Now: clock.System, Random: func() float64 { return 0 }, Emit: func(event.Body) {}}
		h.Watches = []*Watch{shelf{}.watch("blind", true), shelf{takes: 30 * time.Second}.watch("slow", false)}
		if find, found, err := h.PollOnce(t.Context(), time.Minute); err != nil || !found || find.Blind {
			t.Errorf("got %+v, %v", find.Candidate, err)
		}
	})
}
