package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// onHost returns the same user with the same folders, on a computer of that name.
func (u *user) onHost(name string) *user {
	there := *u
	there.program = []string{need(u, "unshare"), "--uts", "sh", "-c", `hostname "$0" && exec "$@"`, name, binary}
	return &there
}

func TestTwoHostsShareAStateFolder(t *testing.T) {
	if exec.CommandContext(t.Context(), "unshare", "--uts", "true").Run() != nil {
		lacking(t, "a host name of one's own needs root")
	}
	u, _ := labUser(t, 0)
	// No network file system is at hand. A host that comes over one makes this folder, and the others go by it.
	state := filepath.Dir(u.dir) + "/state"
	must(t, os.Mkdir(state+"/hosts", 0o700))
	first, second := u.onHost("login1"), u.onHost("login2")

	first.snipe(0, local("--detach", "--name", "exp", "--", "echo begun; until [ -e done ]; do sleep 0.05; done")...)
	second.snipe(0, "status").says("exp")
	second.snipe(2, "resume", "exp").says("Run this command on login1")
	resumed := first.start("resume", "exp")
	resumed.await("begun")
	if _, err := os.Stat(state + "/ledger.db-shm"); err == nil {
		t.Error("the ledger uses shared memory")
	}
	second.snipe(0, "logs", "exp").says("begun")
	tree{"done": ""}.Write(t, u.dir)
	resumed.exits(0)
	second.snipe(0, "status").says("succeeded")
}
