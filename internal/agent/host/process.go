package host

import (
	"context"
	"errors"
	"os"
	"os/exec"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// Process identifies one of the agent's processes within one boot.
type Process struct {
	PID     int    `json:"pid"`
	Started string `json:"started,omitempty"`
}

// Launch is a process to start.
type Launch struct {
	// Program is an executable of the agent.
	Program string
	Call    protocol.Call
	// Key, if any, is its standard input.
	Key []byte
	// Log is its standard error.
	Log *os.File
}

func detach(launch Launch) (Process, error) {
	// A pipe takes a key at once, so the new process gets it even if this one dies now.
	input, pipe, err := os.Pipe()
	if err != nil {
		return Process{}, err
	}
	defer input.Close()
	_, err = pipe.Write(launch.Key)
	err = errors.Join(err, pipe.Close())
	if err != nil {
		return Process{}, err
	}
	cmd := exec.CommandContext(context.Background(), launch.Program, launch.Call.Argv()...)
	cmd.Stdin, cmd.SysProcAttr = input, proc.NewSession()
	if launch.Log != nil {
		cmd.Stderr = launch.Log
	}
	if err := cmd.Start(); err != nil {
		return Process{}, err
	}
	started := identify(cmd.Process.Pid)
	go func() { _ = cmd.Wait() }() // so that it leaves no zombie
	return started, nil
}

func identify(pid int) Process {
	found, _ := proc.Find(pid) // one that has ended already matches no later one
	return Process{PID: pid, Started: found.Started}
}

func find(p Process) (proc.Process, bool) {
	found, exists := proc.Find(p.PID)
	return found, exists && found.Started == p.Started
}

func alive(p Process) bool {
	_, exists := find(p)
	return exists
}

func send(p Process, signal os.Signal) {
	if found, exists := find(p); exists {
		found.Signal(signal)
	}
}
