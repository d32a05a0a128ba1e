package account

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

func TestASuspendedProcessHoldsOthersUpOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		book, err := ledger.Open(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		defer book.Close()
		question := func() Question {
			return (&Account{Limiter: &ratelimit.Limiter{Ledger: book, Now: clock.System}}).Question("balance")
		}
		end, err := question().Turn(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer end()
		other := question()
		for _, want := range []time.Duration{turnTimeout, 0} {
			time.Sleep(time.Second)
			began := time.Now()
			_, err := Share(t.Context(), other, 0, func(context.Context) (int, error) { return 1, nil }, nil)
			if waited := time.Since(began); err != nil || waited != want {
				t.Errorf("waited %v, %v; want %v", waited, err, want)
			}
		}
	})
}
