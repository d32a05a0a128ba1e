//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// smallDisk makes a folder a file system of its own with that many MiB, until the test ends.
func smallDisk(t *testing.T, dir string, mib int64) {
	t.Helper()
	must(t, os.MkdirAll(dir, 0o700))
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%dm", mib)); err != nil {
		lacking(t, "a small disk needs root: "+err.Error())
	}
	t.Cleanup(func() { must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
}

// agentMiB is the room that the agent's executable takes.
func agentMiB(t *testing.T) int64 {
	info, err := os.Stat(binary + "-agent-linux-" + runtime.GOARCH)
	must(t, err)
	return info.Size()>>20 + 1
}

func TestAJobThatWritesWithoutEndHasItsLogBounded(t *testing.T) {
	u := sandboxUser(t)
	smallDisk(t, u.myBox(), agentMiB(t)+12)
	smallDisk(t, u.myBox()+"/autodl-tmp", 40)
	u.snipe(0, "--instance", "my-box", "--then", "keep", "--output", "results", "--detach", "--",
		"echo first; until [ -e go ]; do sleep 0.05; done; yes 'a line of the log' | head -c 100000000; mkdir results; head -c 20000000 /dev/zero >results/model && echo last; touch done")
	tree{"go": ""}.Write(t, u.myBox()+"/autodl-tmp")
	if !eventually(func() bool { return exists(u.myBox() + "/autodl-tmp/done") }) {
		t.Fatal("the job did not end")
	}
	u.snipe(0, "resume").says("of the job's output are left out here", "Job finished", "Results are in")
	logs := u.snipe(0, "logs").says("of the job's output are left out here")
	if out := logs.stdout.String(); !strings.HasPrefix(out, "first\n") || !strings.HasSuffix(out, "last\n") || len(out) > 4<<20 {
		t.Errorf("the log has %d bytes", len(out))
	}
	if kept := testfiles.Read(t, u.myBox()+"/.snipe/attempts"); len(fmt.Sprint(kept)) > 100<<10 {
		t.Errorf("the system disk has %d bytes of it", len(fmt.Sprint(kept)))
	}
	u.snipe(0, "stop")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestAJobThatFillsEveryDiskKeepsItsLastWordsAndTheNextRunWorks(t *testing.T) {
	u := sandboxUser(t)
	smallDisk(t, u.myBox(), agentMiB(t)+20)
	smallDisk(t, u.myBox()+"/autodl-tmp", 20)
	// It takes whatever is freed, as a trainer that retries would.
	const fill = `for i in $(seq 30); do cat /dev/zero >>~/hog; cat /dev/zero >>hog; seq 20000; done 2>/dev/null; echo "No space left, it says"; exit 7`
	u.snipe(7, "--instance", "my-box", "--hold", "0", "--", fill).says("No space left, it says")
	u.wantChat("No space left, it says")
	u.snipe(0, "--instance", "my-box", "--", "echo", "next").prints("next\n")
	u.wantNoBill()
}

func TestStopEndsTheBillWithThisComputersDiskFull(t *testing.T) {
	t.Parallel()
	for name, detach := range map[string]bool{"detached": true, "attached": false} {
		t.Run(name, func(t *testing.T) {
			u := sandboxUser(t)
			state := filepath.Join(filepath.Dir(u.dir), "state")
			smallDisk(t, state, 4)
			must(t, os.Symlink(agentCache, state+"/agents"))
			p := u.start("--type", "4090", fmt.Sprint("--detach=", detach), "--", "echo working; sleep 300")
			if detach {
				p.exits(0)
			} else {
				p.await("working")
			}
			if err := os.WriteFile(state+"/hog", make([]byte, 8<<20), 0o600); err == nil {
				t.Fatal("the disk is not full")
			}
			u.snipe(0, "status").says("running")
			u.snipe(0, "stop").says("is off")
			if u.wantNoBill(); !detach {
				p.exits(130)
			}

			must(t, os.Remove(state+"/hog"))
			if out := u.snipe(0, "status").stdout.String(); strings.Contains(out, "running") {
				t.Errorf("status shows %s", out)
			}
			u.wantRentals(1, 0)
		})
	}
}
