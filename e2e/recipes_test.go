//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// Each page's commands are typed into a shell as they stand, one after another.
func TestTheRecipesWork(t *testing.T) {
	// These have tests of their own.
	elsewhere := []string{"snipe --demo", "snipe login", "snipe service"}
	recipes := testfiles.Commands(t, "../docs/recipes.md")
	for name, lines := range map[string][]string{"README": testfiles.Commands(t, "../README.md"), "recipes": recipes, "sweeps": testfiles.Commands(t, "../docs/reference/sweeps.md")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, jobs := recipeUser(t), 0
			for _, line := range lines {
				if slices.ContainsFunc(elsewhere, func(start string) bool { return strings.HasPrefix(line, start) }) {
					continue
				}
				if p := u.snipe(0, line); strings.Contains(line, "train.py") && !strings.Contains(line, "schedule add") {
					if strings.HasPrefix(line, "snipe sweep") {
						p = u.snipe(0, "snipe logs lr.2")
					}
					p.says("trained")
					jobs++
				}
			}
			if jobs == 0 {
				t.Errorf("%d jobs were run", jobs)
			}
		})
	}
}

// recipeUser has the accounts and the store that the manual names, idle cards, and a python and a pip that only pretend.
func recipeUser(t *testing.T) *user {
	t.Helper()
	stock := sandbox.VastDemoStock(0)
	stock.Timing = sandbox.Timing{}
	u := newUser(t).withSandbox(sandbox.Options{Market: quickMarket(), Vast: stock})
	u.Config = u.BothConfig
	for _, edit := range [][2]string{
		{"  sandbox:", "  autodl:"}, {"  bucket:", "  folder:"}, {"  cloud:", "  bucket:"},
	} {
		u.editConfig(edit[0], edit[1])
	}
	u.env = append(append(u.env, "SNIPE_CONFIG="+u.Config), newCards(t, 0, 0).env()...)
	bin := tree{"python": "#!/bin/sh\nmkdir -p out results; echo 1 | tee out/last >results/last; echo trained; echo val_acc=0.9", "pip": "#!/bin/sh"}.Write(t, t.TempDir())
	must(t, os.Symlink(binary, filepath.Join(bin, "snipe")))
	u.editConfig("accounts:", "defaults: {on: autodl, settle: 0, env: ['PATH="+bin+":/usr/bin:/bin']}\naccounts:")
	u.program = []string{"sh", "-c", `PATH=$0:$PATH; eval "$1"`, bin}
	return u
}
