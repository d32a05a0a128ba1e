package helper

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/profile"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/provider"
)

// These helpers run on a cluster's login node.

func (h helper) stage() (protocol.Staged, error) {
	var spec protocol.Spec
	if err := json.NewDecoder(h.stdin).Decode(&spec); err != nil {
		return protocol.Staged{}, err
	}
	executable, err := h.sharedExecutable()
	if err != nil {
		return protocol.Staged{}, err
	}
	live := protocol.Call{Verb: protocol.VerbLive, Root: h.Root, Folder: h.Folder, Batch: true}
	staged := protocol.Staged{Command: append([]string{executable, protocol.Word}, live.Args()...), Log: h.folder.Path(protocol.AgentLogFile)}
	return staged, errors.Join(h.folder.LayOut(spec), protocol.Touch(h.folder.Path(protocol.LeaseFile), h.Now()), os.MkdirAll(spec.Dir, 0o755))
}

// sharedExecutable returns a copy of this program in the home folder, which compute nodes see and no upgrade replaces.
func (h helper) sharedExecutable() (string, error) {
	dir := filepath.Join(h.Home, protocol.BinDir)
	if filepath.Dir(h.Self) == dir {
		return h.Self, nil
	}
	program, err := os.ReadFile(h.Self)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(program)
	path := filepath.Join(dir, fmt.Sprintf("agent-%x", sum[:8]))
	if protocol.Exists(path) {
		return path, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return path, atomicfile.Options{Mode: 0o700}.Write(path, bytes.NewReader(program))
}

func (h helper) exec(ctx context.Context) (provider.Output, error) {
	var line protocol.Line
	if err := json.NewDecoder(h.stdin).Decode(&line); err != nil {
		return provider.Output{}, err
	}
	cmd := profile.Command(ctx, line.Text, os.Environ())
	if line.Login {
		// A scheduler is asked every few seconds, which is too often for a whole interactive login.
		login := profile.Read(ctx, profile.Request{Env: profile.Parse(os.Environ()), Brief: true})
		defer login.Close()
		definitions, err := pipeOf(login.Script)
		if err != nil {
			return provider.Output{}, err
		}
		defer definitions.Close()
		const restore = `eval "$(command -p cat <&3)" >/dev/null 2>&1; exec 3<&-` + "\n"
		cmd = profile.Command(ctx, restore+line.Text, login.Env.Entries())
		cmd.ExtraFiles = []*os.File{definitions}
	}
	var stdout, stderr strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = strings.NewReader(line.Stdin), &stdout, &stderr, time.Second
	err := cmd.Run()
	if cmd.ProcessState == nil || !cmd.ProcessState.Exited() {
		return provider.Output{}, err
	}
	return provider.Output{Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}, nil
}

// pipeOf returns a pipe from which text can be read.
func pipeOf(text string) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		defer w.Close()
		_, _ = w.WriteString(text) // the reader may have gone
	}()
	return r, nil
}
