package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// An SSH server gives a command to the user's login shell, which first runs its start-up files. These may print
// something, read some of the command's input, or replace the shell by another, which never sees the command.

const (
	// marker precedes a command's output.
	marker = "--snipe--\n"
	// inputMarker precedes a command's input, on a connection whose login reads input of its own.
	inputMarker = "#--snipe-input--"
	// startTime is how long the start-up files may take.
	startTime = 45 * time.Second
)

// run runs a POSIX shell line. A failure of the line itself is an [*agent.CallError].
// If the context ends first, stdout may still be written to afterwards.
func (c *Conn) run(ctx context.Context, line string, stdin io.Reader, stdout io.Writer) error {
	out := newAfterMarker(stdout)
	if !c.loginReads.Load() {
		return c.runCommand(ctx, marked(line), stdin, out)
	}
	if stdin == nil {
		command := marked("exec </dev/null; " + line)
		return c.runCommand(ctx, command, strings.NewReader(decoy(command)), out)
	}
	// The real input is held back until the line runs. The line then skips what the login has left of the decoy.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	command := marked(`while read -r skipped && [ "$skipped" != '` + inputMarker + `' ]; do :; done; ` + line)
	input := io.MultiReader(strings.NewReader(decoy(command)), gate{out.found, ctx.Done()}, strings.NewReader("\n"+inputMarker+"\n"), stdin)
	return c.runCommand(ctx, command, input, out)
}

// runFirst runs a line that needs no input, and learns whether the login leaves a command's input alone.
func (c *Conn) runFirst(ctx context.Context, line string) (string, error) {
	var out bytes.Buffer
	command := marked("wc -c; " + line)
	input := decoy(command)
	err := c.runCommand(ctx, command, strings.NewReader(input), newAfterMarker(&out))
	if err != nil {
		return "", err
	}
	count, rest, _ := strings.Cut(out.String(), "\n")
	c.loginReads.Store(strings.TrimSpace(count) != strconv.Itoa(len(input)))
	return rest, nil
}

func marked(line string) string {
	return shell.ForAnyShell("echo " + strings.TrimSpace(marker) + "; " + line)
}

// decoy is input for the login: empty answers to its questions, and the command again for a shell that has replaced it.
func decoy(command string) string { return strings.Repeat("\n", 16) + command + "\n" }

// gate is an empty reader that blocks until it is opened.
type gate struct{ opened, abandoned <-chan struct{} }

func (g gate) Read([]byte) (int, error) {
	select {
	case <-g.opened:
		return 0, io.EOF
	case <-g.abandoned:
		return 0, io.ErrClosedPipe
	}
}

func (c *Conn) runCommand(ctx context.Context, command string, stdin io.Reader, out *afterMarker) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- c.runSession(ctx, command, stdin, out) }()
	for slow := time.After(startTime); ; {
		select {
		case err := <-done:
			return err
		case <-ctx.Done(): // a dead connection would never confirm that the session is closed
			return ctx.Err()
		case <-slow:
			// It is no CallError, because a stalled connection looks the same.
			if !out.began() {
				return msg.LoginRunsNoCommands.With("detail", context.DeadlineExceeded.Error())
			}
		}
	}
}

func (c *Conn) runSession(ctx context.Context, command string, stdin io.Reader, out *afterMarker) error {
	session, err := c.client.NewSession()
	if err != nil {
		return err
	}
	defer session.Close()
	defer context.AfterFunc(ctx, func() { _ = session.Close() })()
	var stderr bytes.Buffer
	session.Stdin, session.Stdout, session.Stderr = stdin, out, &stderr
	if err := session.Start(command); err != nil {
		return err
	}
	err = session.Wait()
	if errors.Is(err, io.EOF) { // it ended with status 0 before all of its input was written
		err = nil
	}

	// Death by a signal is what a machine that is being switched off looks like.
	status := 0
	exit, failed := errors.AsType[*ssh.ExitError](err)
	if failed && exit.Signal() == "" && exit.ExitStatus() < 128 {
		status = exit.ExitStatus()
	} else if err != nil {
		return err
	}
	failure := &agent.CallError{Detail: fmt.Sprintf("%.500s (exit status %d)", strings.TrimSpace(stderr.String()), status)}
	switch {
	case !out.began():
		return msg.LoginRunsNoCommands.With("detail", failure)
	case failed:
		return failure
	}
	return nil
}

// afterMarker passes on what follows the marker.
type afterMarker struct {
	w      io.Writer
	before []byte
	// found is closed once the marker has come.
	found chan struct{}
}

func newAfterMarker(w io.Writer) *afterMarker { return &afterMarker{w: w, found: make(chan struct{})} }

func (a *afterMarker) began() bool {
	select {
	case <-a.found:
		return true
	default:
		return false
	}
}

func (a *afterMarker) Write(p []byte) (int, error) {
	rest := p
	if !a.began() {
		a.before = append(a.before[max(len(a.before)-len(marker), 0):], p...)
		var found bool
		_, rest, found = bytes.Cut(a.before, []byte(marker))
		if found {
			close(a.found)
		}
		if len(rest) == 0 {
			return len(p), nil
		}
	}
	_, err := a.w.Write(rest)
	return len(p), err
}
