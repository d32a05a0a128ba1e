//go:build unix

package lab

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func card(index, used int) gpu.Card {
	return gpu.Card{
		Index: index, UUID: fmt.Sprint("GPU-", index), Name: "NVIDIA GeForce RTX 4090",
		MemoryTotalMiB: new(24564), MemoryUsedMiB: &used, MemoryFreeMiB: new(24100 - used), LoadPercent: new(0), PowerW: new(70),
	}
}

// server is a machine on a virtual clock whose cards a test sets.
type server struct {
	*testing.T
	Machine
	mu     sync.Mutex
	cards  []gpu.Card
	broken error
}

func onServer(t *testing.T, used []int, story func(*server)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &server{T: t}
		s.Machine = Machine{Dir: t.TempDir() + "/queue", PolicyFile: t.TempDir() + "/policy.yaml", Now: clock.System}
		s.Read = func(context.Context, bool) (gpu.Reading, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.broken != nil {
				return gpu.Reading{}, s.broken
			}
			return gpu.Reading{Cards: slices.Clone(s.cards)}, nil
		}
		for i, mib := range used {
			s.cards = append(s.cards, card(i, mib))
		}
		story(s)
	})
}

func (s *server) at(d time.Duration, change func()) {
	time.AfterFunc(d, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		change()
	})
}

func (s *server) take(want gpu.Want) *Reservation {
	reservation, err := s.Take(s.Context(), Wait{Want: want, Changed: func(Standing) {}})
	if err != nil {
		s.Error(err)
		return &Reservation{}
	}
	return reservation
}

func TestWhatCountsAsIdle(t *testing.T) {
	unknown, lost := card(0, 0), card(0, 0)
	unknown.MemoryUsedMiB, unknown.LoadPercent, lost.Fault = nil, nil, "GPU is lost"
	for name, c := range map[string]struct {
		idleness gpu.Idleness
		card     gpu.Card
		want     bool
	}{
		"a desktop's memory":        {gpu.Idleness{}, card(0, 1023), true},
		"at the bound":              {gpu.Idleness{}, card(0, 1024), false},
		"taken, with no load":       {gpu.Idleness{MaxLoad: new(5)}, card(0, 22437), false},
		"unknown memory":            {gpu.Idleness{}, unknown, false},
		"lost":                      {gpu.Idleness{}, lost, false},
		"min-free replaces":         {gpu.Idleness{MinFreeMiB: new(10_000)}, card(0, 9000), true},
		"min-free and max-used":     {gpu.Idleness{MinFreeMiB: new(10_000), MaxUsedMiB: new(2000)}, card(0, 9000), false},
		"unknown load is not zero":  {gpu.Idleness{MinFreeMiB: new(1), MaxLoad: new(100)}, unknown, false},
		"an empty H100 draws power": {gpu.Idleness{MaxPowerW: new(40)}, card(0, 0), false},
	} {
		if got := c.idleness.Holds(c.card, "me"); got != c.want {
			t.Errorf("%s: idle = %v", name, got)
		}
	}
}

func TestTheGapBetweenAColleaguesRunsIsNotTaken(t *testing.T) {
	onServer(t, []int{20_000}, func(s *server) {
		s.at(10500*time.Millisecond, func() { s.cards[0] = card(0, 0) })
		s.at(18500*time.Millisecond, func() { s.cards[0] = card(0, 20_000) })
		s.at(60500*time.Millisecond, func() { s.cards[0] = card(0, 0) })
		s.at(65500*time.Millisecond, func() { s.broken = errors.New("driver/library version mismatch") })
		s.at(67500*time.Millisecond, func() { s.broken = nil })
		began := time.Now()
		s.take(gpu.Want{Min: 1, Max: 1, Settle: 10 * time.Second}).Release()
		if took := time.Since(began); took != 78*time.Second {
			t.Errorf("taken after %v", took)
		}
	})
}

func TestARangeTakesAllThatSuit(t *testing.T) {
	onServer(t, []int{0, 0, 5000, 0, 0, 0}, func(s *server) {
		s.cards[1].Name = "NVIDIA GeForce RTX 4090 D"
		reservation := s.take(gpu.Want{Min: 2, Types: []string{"4090"}, Devices: []int{0, 1, 2, 3, 4}})
		reservation.Release()
		if reservation.Devices != "0,3,4" {
			t.Errorf("took %s", reservation.Devices)
		}

		s.cards[0] = gpu.Card{Fault: "GPU is lost"}
		reservation = s.take(gpu.Want{Min: 1, Max: 1, Types: []string{"4090D", "4090"}})
		if reservation.Devices != "GPU-1" {
			t.Errorf("beside a lost card it took %s", reservation.Devices)
		}
		reservation.Release()
		if _, err := s.Take(s.Context(), Wait{Want: gpu.Want{Min: 10}}); !msg.TooFewCards.Is(err) {
			t.Errorf("ten cards: %v", err)
		}
	})
}

func TestOrderOfService(t *testing.T) {
	onServer(t, []int{0, 0, 0, 0}, func(s *server) {
		var order []string
		var jobs sync.WaitGroup
		for _, job := range []struct {
			name            string
			cards, priority int
		}{{"first", 3, 0}, {"large", 4, 0}, {"small", 1, 0}, {"urgent", 4, 5}} {
			jobs.Go(func() {
				reservation := s.take(gpu.Want{Min: job.cards, Max: job.cards, Priority: job.priority})
				s.mu.Lock()
				order = append(order, job.name)
				s.mu.Unlock()
				time.Sleep(time.Minute) // and it never allocates any memory
				reservation.Release()
			})
			time.Sleep(1100 * time.Millisecond)
		}
		jobs.Wait()
		if !slices.Equal(order, []string{"first", "urgent", "large", "small"}) {
			t.Errorf("served %v", order)
		}
	})
}

func TestFiftyWaitersNeverShareACard(t *testing.T) {
	onServer(t, make([]int, 8), func(s *server) {
		random, holders, served := rand.New(rand.NewPCG(5, 6)), map[int]int{}, 0
		var jobs sync.WaitGroup
		for range 50 {
			cards, hold, arrive, crash := 1+random.IntN(3), random.IntN(2000), random.IntN(3000), random.IntN(4) == 0
			jobs.Go(func() {
				time.Sleep(time.Duration(arrive) * time.Millisecond)
				reservation := s.take(gpu.Want{Min: cards, Max: cards})
				count := func(delta int) {
					s.mu.Lock()
					defer s.mu.Unlock()
					for _, card := range reservation.Cards {
						holders[card.Index] += delta
						if holders[card.Index] > 1 {
							t.Errorf("GPU %d is shared", card.Index)
						}
					}
					served += max(delta, 0)
				}
				count(1)
				time.Sleep(time.Duration(hold) * time.Millisecond)
				count(-1)
				if crash {
					_ = reservation.ticket.file.Close() // as the kernel does for a killed process
				} else {
					reservation.Release()
				}
			})
		}
		jobs.Wait()
		if served != 50 {
			t.Errorf("%d were served", served)
		}
	})
}

func TestPolicyRanksUsersAndCapsTheirCards(t *testing.T) {
	policy, err := parsePolicy([]byte("max_run: 2d\ncards_per_user: 2\npriority: {prof: 10}\n"), nil)
	if err != nil || policy.MaxRun != 48*time.Hour || policy.Warn != time.Hour {
		t.Fatalf("%+v, %v", policy, err)
	}
	cards := []gpu.Card{card(0, 0), card(1, 0), card(2, 0), card(3, 0), card(4, 0)}
	entries := []Entry{
		{Place: 0, User: "a", Cards: []string{cards[0].Key(), cards[1].Key()}},
		{Place: 1, User: "a", Want: gpu.Want{Min: 1, Max: 1}},
		{Place: 2, User: "b", Want: gpu.Want{Min: 1, Priority: 99}},
		{Place: 3, User: "prof", Want: gpu.Want{Min: 1}},
	}
	for place, want := range map[int][2]int{3: {0, 3}, 2: {1, 1}, 1: {2, 0}} {
		if s := shareOf(place, entries, cards, policy, nil); s.ahead != want[0] || len(s.cards) != want[1] || s.most > 2 {
			t.Errorf("place %d: %d ahead, %d cards, at most %d", place, s.ahead, len(s.cards), s.most)
		}
	}
	if shipped, err := loadPolicy("../../../configs/policy.yaml"); err != nil || shipped.CardsPerUser != 4 {
		t.Errorf("the example: %+v, %v", shipped, err)
	}
	for _, text := range []string{"max_run: 48", "cards_per_user: -1", "maxrun: 1h", "version: 2"} {
		if _, err := parsePolicy([]byte(text), nil); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestWhatElseIsInTheFolderHoldsNobodyUp(t *testing.T) {
	onServer(t, []int{0}, func(s *server) {
		suspended, err := s.join(s.Context(), "suspended", gpu.Want{Min: 1})
		if err != nil {
			t.Fatal(err)
		}
		defer suspended.file.Close()
		testfiles.Tree{"junk.ticket": "{", "link.ticket": "-> /dev/zero", "usage1-2000-01-01.0": "x\n"}.Write(t, s.Dir)
		began := time.Now()
		s.take(gpu.Want{Min: 1}).Release()
		if time.Since(began) != asleepAfter {
			t.Errorf("waited %v", time.Since(began))
		}
		if info, err := os.Stat(s.Dir); err != nil || info.Mode() != os.ModeDir|os.ModeSticky|0o777 {
			t.Errorf("the folder: %v, %v", info, err)
		}
	})
}

func TestANewerSnipesTicketIsRefusedWhileItLives(t *testing.T) {
	onServer(t, []int{0}, func(s *server) {
		newer, err := s.join(s.Context(), "newer", gpu.Want{Min: 1})
		if err != nil {
			t.Fatal(err)
		}
		testfiles.Tree{filepath.Base(newer.file.Name()): `{"format":2,"cards":{"0":"half"}}`}.Write(t, s.Dir)
		if _, err := s.Take(s.Context(), Wait{Want: gpu.Want{Min: 1}}); err == nil || !strings.Contains(err.Error(), "newer snipe") {
			t.Errorf("got %v", err)
		}
		_ = newer.file.Close()
		s.take(gpu.Want{Min: 1}).Release()
	})
}

func TestUsageAndIdleHolders(t *testing.T) {
	onServer(t, []int{0, 0, 20_000}, func(s *server) {
		now := time.Now()
		time.Sleep(time.Until(time.Date(now.Year(), now.Month(), now.Day()+1, 23, 0, 0, 0, now.Location())))
		reservation := s.take(gpu.Want{Min: 2, Max: 2})
		// Its own use is sampled too, and must not count twice.
		s.at(time.Second, func() { s.cards[0], s.cards[0].LoadPercent = card(0, 9000), new(95) })
		s.at(30*time.Minute+time.Second, func() { s.cards[2].LoadPercent = new(50) })
		s.at(40*time.Minute+time.Second, func() { s.cards[2].LoadPercent = new(3) })
		ctx, cancel := context.WithTimeout(s.Context(), 3*time.Hour+time.Second)
		defer cancel()
		reservation.Tend(ctx)

		survey, err := s.Survey(s.Context(), gpu.Idleness{})
		reservation.Release()
		if err != nil || survey.Cards[1].Idle || survey.Cards[1].Owner != userName(os.Getuid()) {
			t.Fatalf("%+v, %v", survey, err)
		}
		if h := survey.IdleHolders; len(h) != 1 || h[0].Index != 2 || time.Since(h[0].Since).Round(time.Minute) != 139*time.Minute {
			t.Errorf("idle holders: %+v", h)
		}
		var got []string
		for _, use := range s.Usage(7) {
			got = append(got, fmt.Sprintf("%s %.1f", use.User, use.GPUHours))
		}
		if me := userName(os.Getuid()); !slices.Equal(got, []string{"? 1.0", me + " 2.0", "? 2.0", me + " 4.0"}) {
			t.Errorf("usage: %v", got)
		}
	})
}

func TestAHeldCardGoesToItsUserAloneAndOnlyIfNobodyWaits(t *testing.T) {
	cards, one := []gpu.Card{card(0, 0)}, gpu.Want{Min: 1, Max: 1}
	queue := []Entry{{Place: 1, User: "colleague", Want: one}, {Place: 2, User: "me", Want: one}}
	for place, want := range map[int]int{1: 0, 2: 1} {
		if got := shareOf(place, queue, cards, Policy{}, holds{cards[0].Key(): "me"}); len(got.cards) != want {
			t.Errorf("place %d has %d cards", place, len(got.cards))
		}
	}
	if !othersWait(queue, "me") || othersWait(queue[1:], "me") {
		t.Error("a colleague's wait is misjudged")
	}
}
