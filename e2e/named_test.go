//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

func TestADayOnANamedMachine(t *testing.T) {
	u := sandboxUser(t)
	tree{"my project/train.sh": "ehco $GREETING"}.Write(t, u.dir)
	u.snipe(2, "-m", "dev", "--", "true").says("snipe up NAME")
	u.snipe(2, "up", "My Box", "--type", "4090").says("small letters")
	u.snipe(0, "up", "dev", "--type", "4090", "--gpus", "2", "--workdir", "my project", "--env", "GREETING=hello").says("The machine is ready")

	u.dir = filepath.Join(u.dir, "my project")
	requests := len(u.Market.Requests(""))
	u.snipe(127, "-m", "dev", "--", "sh", "train.sh")
	tree{"train.sh": "echo $GREETING $WHO $CUDA_VISIBLE_DEVICES"}.Write(t, u.dir)
	u.snipe(0, "run", "--machine", "dev", "--env", "WHO=you", "--", "sh", "train.sh").prints("hello you 0,1\n")
	u.snipe(2, "-m", "dev", "--type", "3090", "--", "true").says("--type does not fit machine dev")
	u.snipe(2, "-m", "deb", "--", "true").says("known: dev")

	first := u.start("-m", "dev", "--", "echo begun; sleep 300")
	first.await("Job started")
	u.snipe(0, "-m", "dev", "--detach", "--name", "next", "--", "echo second >second")
	must(t, first.Process.Signal(os.Interrupt))
	first.exits(130)
	u.snipe(0, "-m", "dev", "--after", "next", "--", "cat", "second").prints("second\n")
	u.snipe(0, "ssh", "--", "cat", "second").prints("second\n")
	if made := u.Market.Requests("")[requests:]; len(made) > 0 {
		t.Errorf("the jobs made the requests %v", made)
	}

	u.snipe(0, "down", "--all")
	u.wantNoBill()
	u.snipe(0, "-m", "dev", "--", "cat", "second").says("is off; starting it").prints("second\n")
	var machines []struct{ Name, State string }
	must(t, json.Unmarshal([]byte(u.snipe(0, "machines", "--json").stdout.String()), &machines))
	if len(machines) != 1 || machines[0].Name != "dev" || machines[0].State != "on" {
		t.Errorf("the machines are %v", machines)
	}
	u.snipe(0, "down", "dev", "--release")
	u.snipe(0, "machines").prints("snipe holds no machine, and has left none.\n")
}

func TestTheDemoOfADay(t *testing.T) {
	t.Parallel()
	newUser(t).snipe(0, "up", "dev", "--demo").says("The machine is ready", "status 127", "Job finished", "is deleted")
}
