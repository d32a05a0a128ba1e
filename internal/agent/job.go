package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/proc"
	"github.com/gpu-snipe/snipe/internal/shell"
)

// Job is the user's command, ready to run.
type Job struct {
	Dir      string
	Command  []string
	Setup    string
	CondaDir string
	// Defaults are variables that the login's profile may override; Env overrides the profile.
	Defaults, Env []string
	Log           *os.File
	// Inherit skips the login shell.
	Inherit bool
	// Prefix is a shell line that the command is given to as arguments.
	Prefix string
	// Terminate, if set, asks the job to end in place of a SIGTERM to its processes. Grace is how long it gets.
	Terminate func() error
	Grace     time.Duration
	// Started is called after the setup, and returns before the command begins.
	Started func()
}

const (
	// stopGrace lets a job that is told to stop save its state.
	stopGrace = 30 * time.Second
	// leftoverGrace is for what a finished job left running.
	leftoverGrace = 3 * time.Second
)

// script is run by a login shell. It reports on descriptor 8 that the setup is done, and waits on 9.
func (j Job) script() string {
	var s strings.Builder
	line := func(format string, words ...string) { fmt.Fprintf(&s, format+"\n", shell.Quote(words...)) }
	s.WriteString("unset SNIPE_SCRIPT\n")
	if j.CondaDir != "" && exists(filepath.Join(j.CondaDir, "bin")) {
		// A profile that activates an environment has put its own python first.
		line(`[ -n "$CONDA_PREFIX" ] || export PATH=%s:"$PATH"`, filepath.Join(j.CondaDir, "bin"))
		if hook := filepath.Join(j.CondaDir, "etc/profile.d/conda.sh"); exists(hook) {
			line(". %s", hook)
		}
	}
	for _, entry := range j.Defaults {
		name, _, _ := strings.Cut(entry, "=")
		line(`[ -n "$`+name+`" ] || export %s`, entry)
	}
	for _, entry := range j.Env {
		line("export %s", entry)
	}
	line("cd %s || exit", j.Dir)
	if j.Setup != "" {
		line("set -e; eval %s; set +e", j.Setup)
	}
	s.WriteString("echo >&8; read -r _ <&9; exec 8>&- 9<&-\n")
	switch {
	case j.Prefix != "":
		s.WriteString("exec " + j.Prefix + " " + shell.Quote(argv(j.Command, shellPath())...) + "\n")
	case len(j.Command) == 1:
		line("eval %s", j.Command[0])
	default:
		// A program replaces the shell, so that signals and status are its own. A function such as conda cannot.
		s.WriteString("case $(command -v -- " + shell.Quote(j.Command[0]) + ") in */*) exec " + shell.Quote(j.Command...) + ";; esac\n")
		line("%s", j.Command...)
	}
	return s.String()
}

// argv returns a command as an argument vector, which a shell line is not.
func argv(command []string, shell string) []string {
	if len(command) == 1 {
		return []string{shell, "-c", command[0]}
	}
	return command
}

// runJob runs a job in a session of its own, or in the foreground if front is set.
func runJob(ctx context.Context, job Job, front *Foreground) (int, error) {
	setupDone, setupDoneW, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer setupDone.Close()
	proceedR, proceed, err := os.Pipe()
	if err != nil {
		return 0, errors.Join(err, setupDoneW.Close())
	}
	defer proceed.Close()

	// The script holds the user's variables, so it travels in the environment: arguments are public.
	tree := &proc.Tree{Tag: "SNIPE_JOB_TAG=" + rand.Text()}
	args := []string{"-l", "-c", `eval "$SNIPE_SCRIPT"`, "snipe"}
	if job.Inherit {
		args = args[1:]
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), shellPath(), args...)
	cmd.Env = append(os.Environ(), tree.Tag, "SNIPE_SCRIPT="+job.script())
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = job.Log, job.Log, proc.NewSession()
	cmd.ExtraFiles = []*os.File{8 - 3: setupDoneW, 9 - 3: proceedR}
	var streams tees
	if front != nil {
		if streams, err = front.attach(cmd, job.Log); err != nil {
			return 0, errors.Join(err, setupDoneW.Close(), proceedR.Close())
		}
		defer streams.close()
	}
	if err := errors.Join(cmd.Start(), setupDoneW.Close(), proceedR.Close()); err != nil {
		return 0, err
	}
	if tree.Root = cmd.Process.Pid; front == nil {
		tree.Group = tree.Root
	} else {
		_ = front.running(&proc.Tree{Tag: tree.Tag, Root: tree.Root}) // nothing came before
	}

	ready, exited := make(chan struct{}, 1), make(chan struct{})
	go func() {
		if n, _ := setupDone.Read(make([]byte, 1)); n > 0 {
			ready <- struct{}{}
		}
	}()
	go func() {
		_ = cmd.Wait() // the status says it all
		close(exited)
	}()
	for stop := ctx.Done(); ; {
		select {
		case <-ready:
			if job.Setup != "" {
				streams.flush()
			}
			job.Started()
			_, _ = proceed.WriteString("\n") // if the shell is gone, exited follows
		case <-stop:
			if grace := cmp.Or(job.Grace, stopGrace); job.Terminate != nil && job.Terminate() == nil {
				tree.Await(grace)
				tree.End(leftoverGrace)
			} else {
				tree.End(grace)
			}
			stop = nil
		case <-exited:
			if tree.Root = 0; front != nil { // its id is free again
				err = front.running(nil)
			}
			tree.End(leftoverGrace)
			return proc.ExitStatus(cmd.ProcessState), err
		}
	}
}

// cacheVariables move the downloads of common tools off the small system disk.
// A cache that the owner already has in its usual place stays in use.
func cacheVariables(home, cacheDir string) []string {
	if cacheDir == "" {
		return nil
	}
	variables := []string{"XDG_CACHE_HOME=" + cacheDir}
	for _, cache := range [][2]string{
		{"HF_HOME", "huggingface"}, {"TORCH_HOME", "torch"}, {"MODELSCOPE_CACHE", "modelscope"}, {"PIP_CACHE_DIR", "pip"},
	} {
		dir := filepath.Join(cacheDir, cache[1])
		if usual := filepath.Join(home, ".cache", cache[1]); hasEntries(usual) {
			dir = usual
		}
		variables = append(variables, cache[0]+"="+dir)
	}
	return variables
}

func hasEntries(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return len(entries) > 0
}
