//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// shelfUser has a folder store, and returns the arguments that name a checkpoint in it.
func shelfUser(t *testing.T) (u *user, store string, on func(...string) []string) {
	t.Helper()
	t.Parallel()
	u, store = newUser(t), t.TempDir()
	return u, store, func(args ...string) []string {
		return slices.Concat([]string{"checkpoint"}, args, []string{"--store", "file://" + store, "--name", "exp"})
	}
}

func TestCheckpointsByHand(t *testing.T) {
	u, store, on := shelfUser(t)
	u.snipe(2, on("save", "missing")...).says("cannot be read")
	u.snipe(2, on("restore", "back")...).says("no checkpoint named exp")
	u.snipe(2, on("verify")...)
	u.snipe(2, on("save", ".", "--keep", "0")...).says("from 1")
	tree{"out/last.pt": ""}.Write(t, u.dir)
	u.snipe(125, on("save", "out")...).says("last.pt (it is empty)", "--as-is")

	for generation := range 4 {
		tree{"out/last.pt": fmt.Sprint("epoch ", generation+1)}.Write(t, u.dir)
		u.snipe(0, on("save", "out")...).says(fmt.Sprint("Checkpoint ", generation+1, " saved"))
	}
	u.snipe(0, on("save", "out")...).says("since generation 4")
	var listed []struct{ Generation int }
	must(t, json.Unmarshal([]byte(u.snipe(0, "checkpoint", "list", "--store", "file://"+store, "--json").stdout.String()), &listed))
	if fmt.Sprint(listed) != "[{4} {3} {2}]" {
		t.Errorf("listed %v", listed)
	}
	u.snipe(2, on("restore", "back", "--generation", "1")...).says("no generation 1")
	u.snipe(0, on("restore", "back", "--generation", "2")...)
	tree{"last.pt": "epoch 2"}.Check(t, u.dir+"/back")

	for name, content := range testfiles.Read(t, store) {
		if content == "epoch 4" {
			tree{name: "epoch 5"}.Write(t, store)
		}
	}
	u.snipe(125, on("verify")...).says("--resend", "DAMAGED", "whole")
	u.snipe(125, on("restore", "back", "--generation", "4")...).says("no file was destroyed")
	u.snipe(0, on("restore", "back")...).says("Generation 4 is damaged", "last.pt", "Restored checkpoint 3")
	u.snipe(0, on("save", "out", "--resend")...)
	u.snipe(0, on("verify")...)
	u.snipe(0, on("prune", "--keep", "1")...).says("Removed 2 generation(s) and 1 piece(s)")
}

func TestASaveThatIsKilledGoesOnWhereItWas(t *testing.T) {
	u, store, on := shelfUser(t)
	data := make([]byte, 80<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	tree{"out/w": string(data)}.Write(t, u.dir)
	pieces := func() int {
		names, _ := filepath.Glob(store + "/exp/pieces/[0-9a-f]*")
		return len(names)
	}
	p := u.start(on("save", "out", "--bandwidth", "30M")...)
	eventually(func() bool { return pieces() > 0 })
	must(t, p.Process.Kill())
	p.exits(-1)
	u.snipe(2, on("restore", "back")...)
	left := 80<<20 - pieces()*4<<20
	u.snipe(0, on("save", "out", "--json")...).says(fmt.Sprint(`"sent_bytes": `, left))
}

func TestTheDocumentedScriptRecoversTheFiles(t *testing.T) {
	u, store, on := shelfUser(t)
	need(t, "zstd")
	doc, err := os.ReadFile("../docs/reference/formats.md")
	must(t, err)
	files := tree{"planes": strings.Repeat("\x3c\x01\x3c\x82\xbc\x43\x3c\xf4", 1<<18) + "odd", "权重/a": "small", "b": "packed", "empty": "", "last": "-> planes"}
	u.snipe(0, on("save", files.Write(t, u.dir))...)
	out := t.TempDir()
	script := exec.CommandContext(t.Context(), need(t, "python3"), "-c", strings.Split(strings.Split(string(doc), "```python")[1], "```")[0], out)
	script.Dir = store + "/exp"
	if said, err := script.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	files.Check(t, out)
}
