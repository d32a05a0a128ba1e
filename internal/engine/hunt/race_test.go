package hunt

import (
	"context"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/provider"
)

// stall is one account's view of a track.
type stall struct {
	*sync.Mutex
	*track
	account string
	start   time.Time
}

func (s stall) arrive(serve func(at time.Duration)) {
	time.Sleep(roundTrip / 2)
	s.Lock()
	serve(time.Since(s.start))
	s.Unlock()
	time.Sleep(roundTrip / 2)
}

func (s stall) Look(context.Context, int) (page provider.Page, _ error) {
	s.arrive(func(at time.Duration) {
		for _, card := range s.poll(s.account, at) {
			page.Offers = append(page.Offers, provider.Offer{ID: strconv.Itoa(card), Host: "host", Idle: 1, Total: 1})
		}
	})
	return page, nil
}

func (s stall) Acquire(_ context.Context, offer provider.Offer, _ string) (id string, err error) {
	card, _ := strconv.Atoi(offer.ID)
	s.arrive(func(at time.Duration) {
		if !s.order(s.account, at, card) {
			err = provider.ErrNoCapacity
		}
	})
	return offer.ID, err
}

// snipe races the real hunt and the real rate limit, and orders as the life cycle does. Like the others, it hunts on after a win.
type snipe struct {
	eager, contested bool
	accounts         int
	// ledger has the rate limit kept in SQLite too, as it is between processes. That is 50 times slower.
	ledger bool
}

func (s snipe) racer(t *testing.T) racer {
	return func(track *track) { synctest.Test(t, func(t *testing.T) { s.race(t, track) }) }
}

func (s snipe) race(t *testing.T, track *track) {
	var book *ledger.Ledger
	if s.ledger {
		var err error
		if book, err = ledger.Open(t.TempDir()); err != nil {
			t.Fatal(err)
		}
		defer book.Close()
	}
	h := &Hunt{Eager: s.eager, Deadline: time.Now().Add(track.end()), Now: clock.System, Random: rand.New(rand.NewPCG(1, 2)).Float64, Emit: func(event.Body) {}}
	mu, stalls := &sync.Mutex{}, map[*Watch]stall{}
	for i := range s.accounts {
		search := stall{mu, track, strconv.Itoa(i), time.Now()}
		w := &Watch{
			Account:   &account.Account{Limiter: &ratelimit.Limiter{Ledger: book, Account: search.account, Rate: ratelimit.DefaultRate, Now: clock.System}},
			Source:    &Market{Search: search, Request: provider.Request{GPUs: 1}},
			Contested: s.contested,
		}
		h.Watches, stalls[w] = append(h.Watches, w), search
	}
	for !track.over() {
		find, err := h.Next(t.Context())
		if err != nil {
			return
		}
		slot, err := find.Watch.Account.Limiter.Reserve(t.Context(), ratelimit.Order)
		if err == nil {
			_, err = stalls[find.Watch].Acquire(slot, find.Offer, "")
		}
		if err != nil {
			h.Missed(find)
		}
	}
}

// releases is enough for the goals under SNIPE_BENCH. A plain test has a sample, and gives them that much room.
func releases(sample int) (count int, room float64) {
	if os.Getenv("SNIPE_BENCH") != "" {
		return 40_000, 1
	}
	return sample, 0.9
}

func race(t *testing.T, name string, count int, gap gaps, r racer) *track {
	t.Helper()
	track := newTrack(count, gap, 1)
	r(track)
	t.Logf("%-28s wins %4.1f %%; %.2f requests a minute, at most %d", name, track.winPercent(), float64(track.requests)/track.end().Minutes(), track.busiest)
	return track
}

// The figures that the model was published with, at a release every 10 minutes.
func TestTheModelGivesTheKnownFigures(t *testing.T) {
	for _, c := range []struct {
		name string
		racer
		want float64
	}{
		{"the usual script", usualScript, 10.6}, {"every 10 s", every(10*time.Second, false), 49.1},
		{"the limit, with a poll", every(time.Minute/9+time.Millisecond, true), 62.2}, {"the limit, without", blind, 68.3},
	} {
		if got := race(t, c.name, 40_000, poisson(10*time.Minute), c.racer).winPercent(); got < c.want-1 || got > c.want+1 {
			t.Errorf("%s wins %.1f %%, want %.1f", c.name, got, c.want)
		}
	}
}

func TestRaceEagerly(t *testing.T) {
	count, room := releases(300)
	for _, c := range []struct {
		name string
		snipe
		count int
		goal  float64
	}{
		{"--eager", snipe{eager: true, accounts: 1}, count, 60},
		{"--eager, two accounts", snipe{eager: true, accounts: 2}, count, 75},
		{"--eager, through the ledger", snipe{eager: true, accounts: 1, ledger: true}, count / 20, 50},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			if got := race(t, c.name, c.count, poisson(10*time.Minute), c.racer(t)); got.winPercent() < c.goal*room || got.busiest > ratelimit.DefaultRate {
				t.Errorf("want %v %%, and never an eleventh request", c.goal)
			}
		})
	}
}

func TestRaceAtTheDefaultPace(t *testing.T) {
	count, room := releases(1000)
	for _, c := range []struct {
		name string
		gaps
		goal float64
	}{{"every 10 min", poisson(10 * time.Minute), 1.5}, {"every 30 min", poisson(30 * time.Minute), 1.5}, {"in bursts", bursty, 2}} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			script, ours := race(t, "the usual script", count, c.gaps, usualScript), race(t, "snipe", count, c.gaps, snipe{accounts: 1}.racer(t))
			wins, requests := float64(ours.wins)/float64(script.wins), float64(ours.requests)/float64(script.requests)
			if t.Logf("%.2f times the wins for %.2f times the requests", wins, requests); wins < c.goal*room || requests > 1.5 || ours.busiest > ratelimit.DefaultRate {
				t.Errorf("want %v times the wins for at most 1.5 times the requests", c.goal)
			}
		})
	}
}

// A real hunt ends at its first win. Each racer plays the same tracks, with a release every 10 minutes.
func TestRaceToTheFirstCard(t *testing.T) {
	hunts := 30
	if os.Getenv("SNIPE_BENCH") != "" {
		hunts = 2000
	}
	median := func(name string, r racer) time.Duration {
		var waits []time.Duration
		requests := 0
		for seed := range uint64(hunts) {
			track := newTrack(300, poisson(10*time.Minute), seed)
			track.untilFirstWin = true
			r(track)
			waits, requests = append(waits, track.end()), requests+track.requests
		}
		slices.Sort(waits)
		t.Logf("%-28s median %v, nine in ten within %v; %d requests a hunt", name, waits[hunts/2].Round(time.Minute), waits[hunts*9/10].Round(time.Minute), requests/hunts)
		return waits[hunts/2]
	}
	median("the usual script", usualScript)
	usual := median("the default pace", snipe{accounts: 1}.racer(t))
	fastStart, eager := median("with a fast start", snipe{accounts: 1, contested: true}.racer(t)), median("--eager", snipe{accounts: 1, eager: true}.racer(t))
	if fastStart > usual/2 || eager > fastStart {
		t.Error("want a fast start to halve the median wait, and --eager to be no slower")
	}
}
