//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// BenchmarkUnchangedData counts all that crosses the SSH connection, both ways, in a run whose 20,000 data files are on the machine already.
func BenchmarkUnchangedData(b *testing.B) {
	const files, size = 20_000, 4 << 10
	machines, market := &distant{openSSH: newOpenSSH(b, standInNVML(b, "-DOLD_DRIVER")), roundTrip: time.Millisecond}, quickMarket()
	market.Machines = machines
	u := newUser(b).withSandbox(sandbox.Options{Market: market})
	tree{"train.py": "pass", "../set/README": ""}.Write(b, u.dir)
	writeSmallFiles(b, u.dir+"/../set", files, size)
	u.snipe(0, strings.Fields("up dev --type 4090 --workdir . --data ../set")...)

	var worst [3]float64
	var took samples
	for round := 0; b.Loop(); round++ {
		for i, flags := range []string{"", fmt.Sprint("--remote-dir other", round), "forgetful"} {
			if flags == "forgetful" { // like another computer, which has to send the whole listing
				must(b, os.RemoveAll(u.getenv("SNIPE_HOME")+"/uploads"))
				flags = ""
			}
			before, began := machines.carried.Load(), time.Now()
			u.snipe(0, append(strings.Fields("-m dev "+flags), "--", "find set -type f | wc -l")...).prints(fmt.Sprintln(files + 1))
			if worst[i] = max(worst[i], 100*float64(machines.carried.Load()-before)/(files*size)); i == 0 {
				took.add(time.Since(began))
			}
		}
	}
	took.report(b, "ms")
	for i, unit := range []string{"again-%", "new-folder-%", "whole-listing-%"} {
		b.ReportMetric(worst[i], unit)
	}
}

// packageCache returns a package cache with all that a conda installation was made of, and an explicit list of that.
func packageCache(b *testing.B, root string) (dir, list string) {
	records, err := filepath.Glob(root + "/conda-meta/*.json")
	must(b, err)
	dir, list = tree{"urls.txt": ""}.Write(b, b.TempDir()), "@EXPLICIT\n" // conda knows a cache by that file
	for _, file := range records {
		var record struct {
			URL string `json:"url"`
			Dir string `json:"extracted_package_dir"`
		}
		data, err := os.ReadFile(file)
		must(b, err)
		must(b, json.Unmarshal(data, &record))
		if exec.CommandContext(b.Context(), "cp", "-a", record.Dir, dir).Run() != nil {
			lacking(b, "the package cache no longer has "+record.Dir)
		}
		list += record.URL + "\n"
	}
	return dir, list
}

// BenchmarkCachedConda times a run from Enter to its end, on a machine that is on and lacks the job's conda environment.
// The environment has the packages of $SNIPE_TEST_CONDA. conda is spared the download, the unpacking and the solver.
func BenchmarkCachedConda(b *testing.B) {
	root := os.Getenv("SNIPE_TEST_CONDA")
	if root == "" {
		lacking(b, "set SNIPE_TEST_CONDA to the folder of a conda installation")
	}
	packages, list := packageCache(b, root)
	u := newUser(b).withSandbox(sandbox.Options{Market: quickMarket()})
	tree{"packages.txt": list}.Write(b, u.dir)
	u.snipe(0, "up", "dev", "--type", "4090", "--workdir", ".", "--env", "CONDA_PKGS_DIRS="+packages)
	env := u.Machines.Home(u.rented()) + "/autodl-tmp/snipe/dev/env"
	run := func(said string, flags ...string) time.Duration {
		must(b, os.RemoveAll(env))
		install, began := shell.Quote(root+"/bin/conda")+" create -q -y --offline -p ./env --file packages.txt", time.Now()
		u.snipe(0, append(flags, "-m", "dev", "--install", install, "--", "env/bin/python", "-c", "import ssl, sqlite3, requests")...).says(said)
		return time.Since(began)
	}
	stores := map[string]string{"s3": "cloud", "folder": "file://" + b.TempDir()}
	for _, store := range stores {
		b.Log(run("Saved env", "--cache", "env", "--store", store), "to build and save to", store)
	}
	var built, fromS3, fromFolder samples
	for b.Loop() {
		built.add(run("Running --install"))
		fromS3.add(run("Restored env", "--cache", "env", "--store", stores["s3"]))
		fromFolder.add(run("Restored env", "--cache", "env", "--store", stores["folder"]))
	}
	built.report(b, "built-ms")
	fromS3.report(b, "s3-ms")
	fromFolder.report(b, "folder-ms")
}
