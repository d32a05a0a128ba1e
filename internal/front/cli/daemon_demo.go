package cli

import (
	"context"
	"path/filepath"

	"github.com/gpu-snipe/snipe/internal/app/demo"
	"github.com/gpu-snipe/snipe/internal/app/schedule"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// demoWorld gives the daemon a sandbox, and a ledger with a past and a schedule. It returns the jobs to start.
// The user's configuration, token and ledger are not touched.
func (a *app) demoWorld(ctx context.Context) (*engine.Env, []job.Job, error) {
	box, dir, err := a.startSandbox(ctx, sandbox.Options{}, 0) // the chat would push the page's address off the screen
	if err != nil {
		return nil, nil, err
	}
	a.enterSandbox(box, dir)
	a.printer.Say(msg.DemoPast.With())
	box.Market.SetBalance(5_000_000)
	for _, host := range sandbox.Shelves(0).Hosts {
		if host.Model == demo.SoldOut {
			box.Market.SetIdle(host.ID, 0)
		}
	}

	env, err := a.env()
	if err != nil {
		return nil, nil, err
	}
	env.Show = func(e event.Event) { // the rest is on the page
		if _, failed := e.Body.(*event.Error); failed {
			a.printer.Event(e)
		}
	}
	a.adaptToDemo(env)
	if err := (demo.Past{Account: "sandbox", Until: env.Now(), Random: env.Random}).Record(env.Ledger); err != nil {
		return nil, nil, err
	}
	jobs, nightly, err := demo.Jobs(filepath.Join(dir, "job"))
	if err != nil {
		return nil, nil, err
	}
	nightly.Config, nightly.Added = box.Config, env.Now()
	return env, jobs, schedule.FolderIn(env.Ledger.Home()).Add(nightly)
}
