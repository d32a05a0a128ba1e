package cli

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// enterSandbox swaps the user's configuration, state and variables for the sandbox's, and says so.
func (a *app) enterSandbox(box *sandbox.Sandbox, dir string) {
	a.configPath, a.home, a.getenv = box.Config, filepath.Join(dir, "state"), func(string) string { return "" }
	a.printer.Say(msg.DemoBanner.With("rate", sandbox.Rate))
}

// stageDemo points the command at a sandbox of its own, and gives it a sample job if it has none.
// The user's configuration, token and ledger are not touched.
func (a *app) stageDemo(cmd *cobra.Command, j *job.Draft) error {
	const emptyLooks = 3
	if j.Detach {
		return msg.FlagsClash.With("a", "--demo", "b", "--detach")
	}
	freeAfter := 1 + emptyLooks // preflight lists the account once
	if dryRun, _ := cmd.Flags().GetBool("dry-run"); dryRun {
		freeAfter = 0
	}
	box, dir, err := a.startSandbox(cmd.Context(), sandbox.Options{Received: a.sayReceived}, freeAfter)
	if err != nil {
		return err
	}
	a.enterSandbox(box, dir)

	if j.Spot {
		a.configPath, a.demoRival = box.VastConfig, rival(box.Vast)
		if !j.Given("store") {
			_ = j.Set("store", "cloud") // any text will do
		}
	}
	if j.On, j.Hold = nil, 0; len(j.Types)+len(j.Instances) == 0 {
		j.Types = []string{"RTX 4090"}
	}
	if len(j.Command) > 0 {
		return nil
	}
	sample, err := fs.Sub(snipe.Source(), "examples/count")
	if err == nil {
		err = os.CopyFS(filepath.Join(dir, "job"), sample)
	}
	if err != nil {
		return err
	}
	return j.ApplyFile(filepath.Join(dir, "job", "demo.yaml"))
}

// rival outbids the demo's machine, once.
func rival(market *sandbox.Vast) func() {
	return sync.OnceFunc(func() {
		for _, instance := range market.Instances() {
			market.Rival(instance.Host, instance.Price)
		}
	})
}

// adaptToDemo fits the life cycle to machines that are this computer, and that go when the command does.
func (a *app) adaptToDemo(env *engine.Env) {
	env.PrepareAgent = func(context.Context) (*msg.Message, error) { return nil, nil } // this executable will do
	env.StopOnInterrupt = true
	show := env.Show
	env.Show = func(e event.Event) {
		show(e)
		if saved, ok := e.Body.(*event.Checkpoint); ok && !saved.Final && a.demoRival != nil {
			a.demoRival()
		}
	}
}
