package ratelimit

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// onOneAccount runs a story in which each call of process returns the limiter of another process.
func onOneAccount(t *testing.T, story func(t *testing.T, process func() *Limiter)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		book, err := ledger.Open(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		defer book.Close()
		story(t, func() *Limiter { return &Limiter{Ledger: book, Account: "a", Rate: DefaultRate, Now: clock.System} })
	})
}

// waitOf sends one request, and returns how long it had to wait.
func waitOf(t *testing.T, l *Limiter, rank Rank) time.Duration {
	t.Helper()
	began := time.Now()
	if _, err := l.Reserve(t.Context(), rank); err != nil {
		t.Error(err)
	}
	return time.Since(began)
}

func TestStopsGoFirstAndPaidMachinesBeforeOrders(t *testing.T) {
	onOneAccount(t, func(t *testing.T, process func() *Limiter) {
		for range DefaultRate {
			waitOf(t, process(), Stop)
			time.Sleep(5 * time.Second)
		}
		var waiting sync.WaitGroup
		sent := make(chan Rank, 6)
		for rank := Hunt; rank <= Stop; rank++ {
			waiting.Go(func() {
				waitOf(t, process(), rank)
				sent <- rank
			})
		}
		waiting.Wait()
		got := []Rank{<-sent, <-sent, <-sent, <-sent, <-sent, <-sent}
		if want := []Rank{Stop, Reconcile, Paid, Order, Poll, Hunt}; !slices.Equal(got, want) {
			t.Errorf("the ranks left in the order %v, want %v", got, want)
		}
	})
}

func TestAnOrderSetsRequestsAsideUnlessItFails(t *testing.T) {
	for _, failed := range []bool{false, true} {
		onOneAccount(t, func(t *testing.T, process func() *Limiter) {
			for range DefaultRate - startRequests - 1 {
				waitOf(t, process(), Hunt)
			}
			orderer := process()
			if _, err := orderer.ReserveOrder(t.Context(), false); err != nil {
				t.Fatal(err)
			}
			if failed {
				orderer.OrderFailed()
			}
			if wait := waitOf(t, process(), Stop); wait > 0 {
				t.Errorf("a stop waited %v", wait)
			}
			if wait := waitOf(t, process(), Hunt); (wait == 0) != failed {
				t.Errorf("a poll waited %v after an order that failed: %v", wait, failed)
			}
		})
	}
}

func TestAProcessKeepsToTheRateWhenTheLedgerForgets(t *testing.T) {
	onOneAccount(t, func(t *testing.T, process func() *Limiter) {
		var memory Memory
		first, second, elsewhere := process(), process(), process()
		first.Process, second.Process, elsewhere.Process, elsewhere.Account = &memory, &memory, &memory, "b"
		for range DefaultRate {
			waitOf(t, first, Stop)
		}
		if wait := waitOf(t, elsewhere, Stop); wait > 0 {
			t.Errorf("another account's request waited %v", wait)
		}
		second.Now = func() time.Time { return time.Now().Add(time.Hour) }
		if wait := waitOf(t, second, Stop); wait < time.Minute {
			t.Errorf("after a clock jump, an eleventh request waited only %v", wait)
		}
	})
}
