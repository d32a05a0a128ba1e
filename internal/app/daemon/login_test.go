package daemon

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/internal/state/login"
)

func TestAHuntGoesOnAfterALogin(t *testing.T) {
	simulate(t, 0, func(w *world) {
		store, load := login.Store{Path: filepath.Join(w.dir, "logins.json")}, w.env.Config
		w.env.Config = func(path string) (*config.Config, error) {
			cfg, err := load(path)
			if err != nil {
				return nil, err
			}
			return cfg, cfg.UseLogins(store)
		}
		logIn := func(token string) {
			cfg, err := load("")
			w.must(err)
			entry := cfg.NewLogin("sandbox")
			entry.Token = token
			w.must(store.Save("sandbox", entry, false))
			w.must(os.Chtimes(store.Path, w.now(), w.now()))
		}
		logIn(w.market.LogIn(3 * minute))
		w.start()
		w.daemon.Start(app.Work{Job: w.job("-- train 1")})
		w.until(6 * minute)
		w.wantTold(1, "snipe login sandbox")
		w.market.SetIdle(host, 1)
		logIn(w.market.LogIn(day))
		w.until(12 * minute)
		w.wantRuns("01 00:00 0")
	})
}
