//go:build unix

package plugin

import (
	"context"
	"crypto/rand"
	"os/exec"
	"syscall"

	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// startTree starts a command out of the reach of Ctrl-C, and returns what ends all that is left of it.
//
// Its process group is led by a shell that kills the group once a pipe from this process closes, as it does even on kill -9.
func startTree(cmd *exec.Cmd) (end func(), err error) {
	leader := exec.CommandContext(context.Background(), "/bin/sh", "-c", "read line; kill -s KILL 0")
	leader.Env, leader.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := leader.StdinPipe()
	if err == nil {
		err = leader.Start()
	}
	if err != nil {
		return nil, err
	}
	tree := proc.Tree{Tag: "SNIPE_PLUGIN_CALL=" + rand.Text(), Group: leader.Process.Pid}
	end = func() {
		tree.End(0) // this also finds the processes that left the group
		_ = lifeline.Close()
		_ = leader.Wait() // it was killed
	}
	cmd.Env, cmd.SysProcAttr = append(cmd.Env, tree.Tag), &syscall.SysProcAttr{Setpgid: true, Pgid: tree.Group}
	cmd.Cancel = func() error {
		tree.End(0)
		return cmd.Process.Kill()
	}
	if err := cmd.Start(); err != nil {
		end()
		return nil, err
	}
	return end, nil
}
