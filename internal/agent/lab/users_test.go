//go:build linux

package lab

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// hiddenPID is above the highest that Linux gives out.
const hiddenPID = 5_000_000

func TestOnlyVisibleCardsAreTakenAndInTheOrderGiven(t *testing.T) {
	onServer(t, []int{0, 0, 0, 0}, func(s *server) {
		for devices, want := range map[string]gpu.Want{
			"3,1":   {Min: 2, Visible: new("3,1")},
			"2":     {Min: 1, Max: 1, Visible: new("GPU-2, 0")},
			"1":     {Min: 1, Visible: new("1,-1,2")},
			"2,0,1": {Min: 3, Devices: []int{2, 0, 1}},
			"3":     {Min: 1, Max: 1, Devices: []int{3, 0}},
			"3,2":   {Min: 1, Devices: []int{0, 3, 2}, Visible: new("2,3")},
		} {
			reservation := s.take(want)
			if reservation.Release(); reservation.Devices != devices {
				t.Errorf("took %s, want %s", reservation.Devices, devices)
			}
		}
		for _, visible := range []string{"", "7", "MIG-a"} {
			if _, err := s.Take(s.Context(), Wait{Want: gpu.Want{Min: 1, Visible: &visible}}); !msg.TooFewVisibleCards.Is(err) {
				t.Errorf("%q: %v", visible, err)
			}
		}
	})
}

func TestACardThatCanNeverCountAsIdleIsRefusedAtOnce(t *testing.T) {
	onServer(t, []int{0}, func(s *server) {
		s.cards[0].MemoryUsedMiB = nil
		if _, err := s.Take(s.Context(), Wait{Want: gpu.Want{Min: 1}, MaxPolls: 1, Changed: func(Standing) {}}); !msg.FigureUnknown.Is(err) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAColleaguesSmallJobIsWaitedFor(t *testing.T) {
	onServer(t, []int{90}, func(s *server) {
		s.cards[0].Processes = []gpu.Process{{PID: hiddenPID, MemoryMiB: new(90)}}
		s.at(59500*time.Millisecond, func() { s.cards[0].Processes = []gpu.Process{{PID: os.Getpid(), MemoryMiB: new(90)}} })
		began := time.Now()
		if s.take(gpu.Want{Min: 1}).Release(); time.Since(began) != time.Minute {
			t.Errorf("taken after %v", time.Since(began))
		}
	})
}

func TestEveryUserOfASharedCardIsShownAndCounted(t *testing.T) {
	onServer(t, []int{9500}, func(s *server) {
		s.cards[0].Processes = []gpu.Process{
			{PID: hiddenPID, User: "ann", Name: "a", MemoryMiB: new(3000)}, {PID: hiddenPID + 1, User: "bob", Name: "b", MemoryMiB: new(4000)},
			{PID: hiddenPID + 2, User: "ann", Name: "c", MemoryMiB: new(2000)}, {PID: hiddenPID + 3, User: "gdm", Name: "Xorg", MemoryMiB: new(500), Graphics: true},
		}
		var survey Survey
		for range 14 {
			var err error
			if survey, err = s.Survey(s.Context(), gpu.Idleness{}); err != nil {
				t.Fatal(err)
			}
			time.Sleep(5 * time.Minute)
		}
		if got := fmt.Sprint(survey.Cards[0].Users); got != "[{ann 5000 a} {bob 4000 b}]" || survey.Cards[0].Owner != "ann" || len(survey.IdleHolders) != 2 {
			t.Errorf("users %s, idle holders %v", got, survey.IdleHolders)
		}
		hours := map[string]float64{}
		for _, use := range s.Usage(2) {
			hours[use.User] += use.GPUHours
		}
		if len(hours) != 2 || hours["ann"] < 1 || hours["bob"] < 1 {
			t.Errorf("usage: %v", hours)
		}
	})
}
