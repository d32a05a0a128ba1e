package cli

import (
	"context"
	"os"
	"path/filepath"

	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// demoDay plays a day on a named machine against a sandbox: get it, run with a typo, mend that, run again, and give it back.
func (c machineCommands) demoDay(ctx context.Context, name string) error {
	const emptyPolls = 2
	box, dir, err := c.startSandbox(ctx, sandbox.Options{Received: c.sayReceived}, emptyPolls)
	if err != nil {
		return err
	}
	c.enterSandbox(box, dir)
	c.app() // parsing each command's flags would reset the sandbox's options
	project := filepath.Join(dir, "project")
	writeScript := func(text string) error { return os.WriteFile(filepath.Join(project, "train.sh"), []byte(text), 0o600) }
	if err := os.Mkdir(project, 0o700); err != nil {
		return err
	}
	typed := func(words ...string) func() error { return func() error { return c.playCommand(ctx, words) } }
	for _, step := range []func() error{
		func() error { return writeScript("ehco training on GPU $CUDA_VISIBLE_DEVICES\n") },
		typed("up", name, "--type", "4090", "--workdir", project),
		typed("-m", name, "--", "sh", "train.sh"),
		func() error {
			c.printer.Say(msg.DemoEdits.With())
			return writeScript("echo training on GPU $CUDA_VISIBLE_DEVICES\n")
		},
		typed("-m", name, "--", "sh", "train.sh"),
		typed("machines"),
		typed("down", name, "--release"),
	} {
		c.status = 0
		if err := step(); err != nil || c.status == msg.StatusInterrupted {
			return err
		}
	}
	return nil
}

// playCommand shows a command line, and runs it in this session.
func (s *session) playCommand(ctx context.Context, words []string) error {
	s.printer.Say(msg.DemoTypes.With("words", shell.Quote(words...)))
	json := s.printer.JSON
	root := s.rootCommand()
	s.printer.JSON = json
	root.SetArgs(words)
	return root.ExecuteContext(ctx)
}
