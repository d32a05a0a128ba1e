package daemon

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/gpu-snipe/snipe/internal/msg"
)

func TestTheDaemonEndsOnceANewerSnipeHasUpgradedTheLedger(t *testing.T) {
	simulate(t, 0, func(w *world) {
		w.configure()
		d, err := New(w.Context(), w.env)
		w.must(err)
		db, err := sql.Open("sqlite", filepath.Join(w.env.Ledger.Home(), "ledger.db"))
		w.must(err)
		defer db.Close()
		_, err = db.ExecContext(w.Context(), `PRAGMA user_version = 99`)
		w.must(err)

		err = d.Run(w.Context())
		d.Close()
		if !msg.DaemonSuperseded.Is(err) {
			w.Errorf("got %v", err)
		}
		w.wantTold(1, "this daemon ends")
	})
}
