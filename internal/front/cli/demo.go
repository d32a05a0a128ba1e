package cli

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// enterSandbox swaps the user's configuration, state and variables for the sandbox's, and says so.
// It must be called before the application is first used.
func (s *session) enterSandbox(box *sandbox.Sandbox, dir string) {
	s.options.ConfigPath, s.options.Home, s.options.Simulated = box.Config, filepath.Join(dir, "state"), true
	s.options.Getenv = func(string) string { return "" }
	s.printer.Say(msg.DemoBanner.With("rate", sandbox.Rate))
}

// stageDemo points the command at a sandbox of its own, and gives it the sample job in that folder if it has none.
// The user's configuration, token and ledger are not touched.
func (s *session) stageDemo(cmd *cobra.Command, j *job.Draft, example string) error {
	const emptyPolls = 3
	if j.Detach {
		return msg.FlagsClash.With("a", "--demo", "b", "--detach")
	}
	freeAfter := 1 + emptyPolls // preflight lists the account once
	if dryRun, _ := cmd.Flags().GetBool("dry-run"); dryRun {
		freeAfter = 0
	}
	box, dir, err := s.startSandbox(cmd.Context(), sandbox.Options{Received: s.sayReceived}, freeAfter)
	if err != nil {
		return err
	}
	s.enterSandbox(box, dir)

	if j.Spot {
		s.options.ConfigPath, s.options.Show = box.VastConfig, withRival(box.Vast, s.options.Show)
		if !j.Given("store") {
			_ = j.Set("store", "cloud") // cannot fail: the setting takes any text
		}
	}
	j.On, j.Hold = nil, 0
	if len(j.Types)+len(j.Instances) == 0 {
		j.Types = []string{"RTX 4090"}
	}
	if len(j.Command) > 0 {
		return nil
	}
	sample, err := fs.Sub(snipe.Source(), example)
	if err == nil {
		err = os.CopyFS(filepath.Join(dir, "job"), sample)
	}
	if err != nil {
		return err
	}
	return j.ApplyFile(filepath.Join(dir, "job", "demo.yaml"))
}

// withRival shows events, and outbids the demo's machine once its job has saved a first checkpoint.
func withRival(market *sandbox.Vast, show func(event.Event)) func(event.Event) {
	outbid := sync.OnceFunc(func() {
		for _, instance := range market.Instances() {
			market.Rival(instance.Host, instance.Price)
		}
	})
	return func(e event.Event) {
		show(e)
		if saved, ok := e.Body.(*event.Checkpoint); ok && !saved.Final {
			outbid()
		}
	}
}
