// Package remote reaches machines over SSH and puts the agent on them.
//
// A [Rental] is reached with Go's SSH client, because snipe has all that its login needs. A [Server] is reached
// with the user's own ssh program, because only that knows every way in which the user logs in.
// Either way one SSH session carries every call, so that a login happens once.
package remote

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
)

// Host is a machine on which commands can be run.
type Host interface {
	// Interact runs a POSIX shell line for a person, as ssh would, and returns its exit status.
	// If both stdin and stdout are terminals, so are the line's.
	Interact(ctx context.Context, line string, stdin, stdout *os.File, stderr io.Writer) (int, error)
	// Close ends what runs there, and every read and write. It may be called again, and at any time.
	Close() error

	// preamble is what the shell of a new connection runs first. It is empty, or ends in a semicolon.
	preamble() string
	// start gives a command to the user's login shell.
	start(command string) (session, error)
}

// session is a running command's input and output.
type session interface {
	io.ReadWriter
	// wait is called once the output has ended. It returns an [*exit] if the command itself ended, and else what broke.
	wait() error
	// stalled is called each time that the command has not begun for [startTime]. It returns nil to go on waiting.
	stalled() error
	// begun is called when the command has begun.
	begun()
}

// exit is the end of a command by its own doing.
type exit struct {
	status int
	stderr string
}

// firstSignalStatus is where the exit statuses of killed commands begin.
// Death by a signal is what a machine that is being switched off looks like, so it is no [exit].
const firstSignalStatus = 128

func (e *exit) Error() string { return fmt.Sprintf("%.500s (exit status %d)", e.stderr, e.status) }

// errorOutput keeps the end of a command's standard error. It is safe for concurrent use.
type errorOutput struct {
	mu   sync.Mutex
	text []byte
}

func (o *errorOutput) Write(p []byte) (int, error) {
	const most = 8 << 10
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text = append(o.text, p...)
	o.text = o.text[max(len(o.text)-most, 0):]
	return len(p), nil
}

// take returns what has been written since it was last called.
func (o *errorOutput) take() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	text := strings.TrimSpace(strings.ReplaceAll(string(o.text), "\r\n", "\n"))
	o.text = nil
	return text
}
