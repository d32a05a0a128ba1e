package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/term"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/shell"
)

// Interact implements [Host].
func (c *Rental) Interact(ctx context.Context, line string, stdin, stdout *os.File, stderr io.Writer) (int, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	session, err := c.client.NewSession()
	if err != nil {
		return 0, err
	}
	context.AfterFunc(ctx, func() { _ = session.Close() })
	session.Stdin, session.Stdout, session.Stderr = stdin, stdout, stderr

	in, out := int(stdin.Fd()), int(stdout.Fd())
	if width, height, err := term.GetSize(out); err == nil && term.IsTerminal(in) {
		// A server that has no terminal to give still runs the line.
		if session.RequestPty(cmp.Or(os.Getenv("TERM"), "xterm-256color"), height, width, nil) == nil {
			cooked, err := term.MakeRaw(in)
			if err != nil {
				return 0, err
			}
			defer term.Restore(in, cooked) //nolint:errcheck // nothing more could be done
			go followSize(ctx, session, out, width, height)
		}
	}

	err = session.Run(shell.ForAnyShell(line))
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return exit.ExitStatus(), nil
	}
	return 0, err
}

// followSize polls, because Windows has no signal for a resized window.
func followSize(ctx context.Context, session *ssh.Session, terminal, width, height int) {
	for clock.Sleep(ctx, 250*time.Millisecond) == nil {
		if w, h, err := term.GetSize(terminal); err == nil && (w != width || h != height) {
			width, height = w, h
			_ = session.WindowChange(h, w) // Run reports a broken connection
		}
	}
}
