//go:build unix

package e2e

import (
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// TestScripts runs the command lines in testdata. `exits N ARGS` runs snipe and checks its status;
// $SANDBOX is the configuration of a sandbox that is the script's own.
func TestScripts(t *testing.T) {
	t.Parallel()
	root, err := filepath.Abs("..")
	must(t, err)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			box, err := sandbox.Start(t.Context(), sandbox.Options{Dir: t.TempDir(), Market: quickMarket()})
			if err != nil {
				return err
			}
			env.Defer(func() { _ = box.Close() })
			env.Vars = append(env.Vars, "HOME="+env.WorkDir, "ROOT="+root, "SANDBOX="+box.Config, "URL="+box.URL)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				status := 0
				if exit, ok := ts.Exec(binary, args[1:]...).(interface{ ExitCode() int }); ok {
					status = exit.ExitCode()
				}
				if strconv.Itoa(status) != args[0] {
					ts.Fatalf("status %d", status)
				}
			},
		},
	})
}
