package transfer

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// bringHome moves a folder as a fetch does, into a new one.
func bringHome(t *testing.T, dir string, selection Selection) Received {
	t.Helper()
	bundle, err := Results(dir, selection)
	got, err := Receive(bytes.NewReader(stream(t, bundle, err)), Landing{Dir: t.TempDir(), Confined: true})
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func missing(got Received) (names []string) {
	for _, m := range got.Missing {
		names = append(names, m.Name)
	}
	return names
}

func TestWhatALinkPointsToArrives(t *testing.T) {
	root := t.TempDir()
	tree{
		"out/model.pt": "weights", "logs/a": "a", "logs/again": "-> a", "logs/back": "-> ../results", "logs/self": "-> .",
		"results/r": "r", "results/best.pth": "-> ../out/model.pt", "results/chain": "-> best.pth", "results/sub/abs": "-> " + root + "/results/r",
		"results/logs": "-> ../logs", "results/logs2": "-> ../logs", "results/nowhere": "-> /no/such/file", "results/knot": "-> knot",
	}.Write(t, root)
	got := bringHome(t, filepath.Join(root, "results"), Selection{})
	tree{
		"r": "r", "best.pth": "weights", "chain": "weights", "sub/abs": "-> ../r", "knot": "-> knot",
		"logs/a": "a", "logs/again": "-> a", "logs/back": "-> ..", "logs/self": "-> .", "logs2": "-> logs",
	}.Check(t, got.Dir)
	if !slices.Equal(got.Dangling, []string{"nowhere"}) || len(got.Missing) > 0 {
		t.Errorf("got %+v", got)
	}
}

func TestALinkThatCannotBeFollowedMakesTheTransferIncomplete(t *testing.T) {
	root := tree{"big/a": "a", "big/huge": "", "results/r": "r", "results/up": "-> ..", "results/data": "-> ../big"}.Write(t, t.TempDir())
	if err := os.Truncate(filepath.Join(root, "big/huge"), maxGiB<<30+1); err != nil || filepath.Separator != '/' {
		t.Skip("there is no sparse file:", err)
	}
	got := bringHome(t, filepath.Join(root, "results"), Selection{})
	tree{"r": "r"}.Check(t, got.Dir)
	if !slices.Equal(missing(got), []string{"data", "up"}) {
		t.Errorf("missing: %v", got.Missing)
	}
	if _, err := Data(filepath.Join(root, "results"), Secrets{}); err == nil {
		t.Error("a data set with a loop was accepted")
	}
}

func TestOnlyWhatTheJobWroteIsAResult(t *testing.T) {
	dir := tree{"train.py": "code", "data/a": "a", "config": "1", "latest": "-> config", "up": "-> .."}.Write(t, t.TempDir())
	selection := Selection{NoTools: true, Except: []string{filepath.Join(dir, "cache")}}
	var err error
	if selection.Before, err = TakeInventory(dir, selection); err != nil {
		t.Fatal(err)
	}
	written := tree{"config": "22", "data/index": "i", "runs/1/model": "m"}
	written.Write(t, dir)
	tree{"cache/hub": "h", "__pycache__/x.pyc": "p", "env/pyvenv.cfg": "v", "repo/.git/HEAD": "h"}.Write(t, dir)
	tree{"loop": "-> .."}.Write(t, dir)
	got := bringHome(t, dir, selection)
	written.Check(t, got.Dir)
	if !slices.Equal(missing(got), []string{"loop"}) {
		t.Errorf("missing: %v", got.Missing)
	}
}

func TestATransferWritesThroughTheUsersLinkAndSparesTheirEdits(t *testing.T) {
	home := tree{"disk/old": "old", "project/data": "-> ../disk", "project/train.py": "morning", "project/config": "1"}.Write(t, t.TempDir())
	project := filepath.Join(home, "project")
	sent, err := Workdir(project, Secrets{})
	if err != nil {
		t.Fatal(err)
	}
	inventory := sent.Inventory()
	tree{"train.py": "edited at noon"}.Write(t, project)
	bundle, err := Results(tree{"data/cache": "c", "train.py": "morning", "config": "2"}.Write(t, t.TempDir()), Selection{})
	got, err := Receive(bytes.NewReader(stream(t, bundle, err)), Landing{Dir: project, Protect: func(name string) bool { return inventory.Edited(project, name) }})
	if err != nil || !slices.Equal(got.Displaced, []string{"config"}) || !slices.Equal(got.Diverted, []string{"train.py"}) {
		t.Fatalf("got %+v, %v", got, err)
	}
	aside := "project/" + filepath.Base(got.Aside)
	tree{
		"disk/old": "old", "disk/cache": "c", "project/data": "-> ../disk", "project/train.py": "edited at noon", "project/config": "2",
		aside + "/config": "1", aside + "/train.py": "morning",
	}.Check(t, home)
}
