//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// staleAges are those of a checkpoint from last month, and of one from a computer whose clock is ahead.
var staleAges = map[string]time.Duration{"old": 30 * 24 * time.Hour, "ahead": -8 * time.Hour}

// writeStale puts into dir a checkpoint that no run of the test has written.
func writeStale(t testing.TB, dir string, step int, age time.Duration) {
	t.Helper()
	name, then := fmt.Sprintf("out/checkpoint-%d/model.pt", step), time.Now().Add(-age)
	tree{name: "stale"}.Write(t, dir)
	must(t, os.Chtimes(filepath.Join(dir, name), then, then))
}

// stepFifty is a job that saves step 50 and later samples, and then does what it is told. Resumed, it says from where and what it sees.
func stepFifty(then string) string {
	return `if [ -n "$SNIPE_RESUME_FROM" ]; then echo "from ${SNIPE_RESUME_FROM##*/} among" $(ls out); exit; fi
mkdir -p out/checkpoint-50 out/samples/step-999; echo own >out/checkpoint-50/model.pt; echo x >out/samples/step-999/latents.pt; ` + then
}

const fromFifty = "from checkpoint-50 among checkpoint-50 samples\n"

// latestIn returns the newest checkpoint named exp.
func (u *user) latestIn(store string) tree {
	u.Helper()
	dir := u.TempDir()
	u.snipe(0, "checkpoint", "restore", dir, "--store", store, "--name", "exp")
	return testfiles.Read(u, dir)
}

func TestACarriedUpCheckpointIsNotResumedOnTheNextMachine(t *testing.T) {
	t.Parallel()
	for name, age := range staleAges {
		t.Run(name, func(t *testing.T) {
			u := vastUser(t)
			writeStale(t, u.dir, 900, age)
			p := u.start("--type", "4090", "--spot", "--max-price", "0.3", "--name", "exp", "--workdir", ".", "--checkpoint", "out", "--store", "cloud", "--every", "200ms",
				"--", stepFifty("sleep 300"))
			p.await("Checkpoint 1 saved")
			u.Vast.Rival(cheapestVast, 900)
			p.exits(0).says("neither saves it nor resumes from it: checkpoint-900", "was outbid", "Not written by this run").prints(fromFifty)
			if stored := u.latestIn("cloud"); stored["checkpoint-50/model.pt"] == "" || stored["checkpoint-900/model.pt"] != "" {
				t.Errorf("the store has %q", stored)
			}
		})
	}
}

func TestACarriedUpCheckpointIsNotResumedAtARestart(t *testing.T) {
	t.Parallel()
	for _, store := range [][]string{nil, {"--store", "bucket"}} {
		t.Run(fmt.Sprint(store), func(t *testing.T) {
			u := sandboxUser(t)
			writeStale(t, u.dir, 900, staleAges["ahead"])
			// The first start fails before it has saved, and the second after.
			job := `[ -e begun ] || { touch begun; exit 1; }; ` + stepFifty("exit 1")
			u.snipe(0, append(store, "--type", "4090", "--workdir", ".", "--checkpoint", "out", "--restarts", "2", "--", job)...).prints(fromFifty)
		})
	}
}

func TestARunWithoutAStoreCarriesOnFromItsOwnFilesOnTheSameDisk(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(0, "--instance", "my-box", "--", "true")
	dir := u.myBox() + "/autodl-tmp/work"
	writeStale(t, dir, 900, 0)
	args := []string{"--instance", "my-box", "--name", "exp", "--remote-dir", dir, "--workdir", ".", "--checkpoint", "out", "--hold", "0", "--", stepFifty("exit 3")}
	u.snipe(3, args...)

	writeStale(t, u.dir, 901, staleAges["old"])
	writeStale(t, u.dir, 902, staleAges["ahead"])
	u.snipe(0, args...).says("Not written by this run", "checkpoint-900", "checkpoint-901", "checkpoint-902").prints(fromFifty)
	if kept, _ := filepath.Glob(dir + "/out/.snipe-*/checkpoint-90?/model.pt"); len(kept) != 3 {
		t.Errorf("of the others' checkpoints there are %q", kept)
	}
}

func TestTheStateThatWasWrittenLastIsResumedWhateverItsStep(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(0, "--type", "4090", "--checkpoint", "out", "--store", "bucket", "--restarts", "1", "--",
		`[ -z "$SNIPE_RESUME_FROM" ] || exec basename "$SNIPE_RESUME_FROM"
for step in 900 5; do mkdir out/step-$step; echo $step >out/step-$step/model.pt; sleep 0.05; done; exit 1`).prints("step-5\n")
}

func TestLightningWithDeepSpeedResumesFromTheFolderNamedCkpt(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(0, "--type", "4090", "--checkpoint", "out", "--store", "bucket", "--restarts", "1", "--",
		`[ -z "$SNIPE_RESUME_FROM" ] || exec basename "$SNIPE_RESUME_FROM"
mkdir -p out/last.ckpt/checkpoint; cd out/last.ckpt; printf checkpoint >latest
echo x | tee checkpoint/mp_rank_00_model_states.pt >checkpoint/zero_pp_rank_0_mp_rank_00_optim_states.pt; exit 1`).prints("last.ckpt\n")
}

func TestAFailedJobKeepsWhatSnipeDoesNotUnderstand(t *testing.T) {
	u := sandboxUser(t)
	files := tree{
		"checkpoint-1/model.pt": "1", "checkpoint-1/optimizer.pt": "1", "checkpoint-1/trainer_state.json": `{"global_step": 1, "loss": [NaN, -Infinity]}`,
		"checkpoint-100/model.pt": "2", "checkpoint-100/training_args.bin": "2", "final.tmp": "3",
	}
	files.Write(t, u.dir+"/made")
	u.snipe(3, "--type", "4090", "--name", "exp", "--workdir", ".", "--checkpoint", "out", "--store", "bucket", "--hold", "0", "--",
		`cp -R made/. out; echo 4 >best; ln -s ../best out/best.pth; exit 3`)
	files["best.pth"] = "4\n"
	files.Check(t, u.latestIn("bucket").Write(t, t.TempDir()))
}

func TestCheckpointsThatRealFrameworksWroteAreStored(t *testing.T) {
	t.Parallel()
	const samples = "../../shared/data/checkpoints"
	if _, err := os.Stat(samples); err != nil {
		t.Skip("the sample checkpoints are not here")
	}
	for _, name := range []string{"trainer-nan", "trainer-save-model", "dcp-linear"} {
		t.Run(name, func(t *testing.T) {
			u := sandboxUser(t)
			must(t, os.CopyFS(u.dir+"/made", os.DirFS(filepath.Join(samples, name))))
			u.snipe(3, "--type", "4090", "--name", "exp", "--workdir", ".", "--checkpoint", "out", "--store", "bucket", "--hold", "0", "--", "cp -R made/. out; exit 3")
			u.latestIn("bucket").Check(t, u.dir+"/made")
		})
	}
}

func TestPruneRemovesNothingWhileAKeptManifestIsMissing(t *testing.T) {
	u, store, on := shelfUser(t)
	for _, content := range []string{"one", "two", "three"} {
		tree{"out/w": content}.Write(t, u.dir)
		u.snipe(0, on("save", "out")...)
	}
	manifests, _ := filepath.Glob(store + "/exp/manifests/*")
	slices.Sort(manifests)
	away := filepath.Join(t.TempDir(), "manifest")
	must(t, os.Rename(manifests[1], away))
	u.snipe(125, on("prune", "--keep", "2", "--unfinished")...).says("Nothing was removed: generation 2", "--damaged")
	must(t, os.Rename(away, manifests[1]))
	u.snipe(0, on("restore", "back", "--generation", "2")...)
	tree{"w": "two"}.Check(t, u.dir+"/back")

	must(t, os.Remove(manifests[1]))
	u.snipe(0, on("prune", "--keep", "2", "--damaged")...).says("Removed 1 generation(s)")
	if listed := u.snipe(0, on("verify")...).stdout.String(); strings.Count(listed, "whole") != 2 {
		t.Errorf("there are\n%s", listed)
	}
}
