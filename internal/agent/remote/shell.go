package remote

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// An SSH server gives a command to the user's login shell, which first runs its start-up files. These may print
// something, read some of the command's input, or replace the shell by another, which never sees the command.

const (
	// begunMarker ends what the start-up files print.
	begunMarker = "--snipe--"
	// requestPrefix begins each line that the shell is to run. It skips all other input.
	requestPrefix = "#snipe "
	// startTime is how long a login and its start-up files may take. ssh gives a dead connection up in less.
	startTime = 70 * time.Second
)

// remoteShell is a POSIX shell on the machine that runs one line at a time, until one of them replaces it with the agent.
type remoteShell struct {
	session
	out *bufio.Reader
	io.Closer
	// end is the session's wait, and may be called again.
	end func() error
}

// withShell starts a shell, and gives it to use with the output of its first line.
// If that fails or the context ends first, it closes the shell and with it the host.
func withShell(ctx context.Context, host Host, first string, use func(sh remoteShell, output []string) error) (err error) {
	spare := context.AfterFunc(ctx, func() { _ = host.Close() })
	defer func() {
		if !spare() || err != nil {
			_ = host.Close() // err is the one to report
			err = cmp.Or(ctx.Err(), err)
		}
	}()
	const done = "echo " + protocol.Ready
	command := shell.ForAnyShell("echo " + begunMarker + "; " + host.preamble() + first + "; " + done +
		`; while read -r line; do case $line in '` + requestPrefix + `'*) eval "${line#* }"; ` + done + `;; esac; done`)
	session, err := host.start(command)
	if err != nil {
		return err
	}
	sh := remoteShell{session, bufio.NewReader(session), host, sync.OnceValue(session.wait)}
	// Send empty answers for any questions that the start-up files ask. Then send the command again, in case they have replaced the shell.
	_, _ = io.WriteString(sh, strings.Repeat("\n", 16)+command+"\n") // the output shows why it failed
	if err := sh.awaitBeginning(); err != nil {
		return err
	}
	output, err := sh.answer()
	if err != nil {
		return err
	}
	return use(sh, output)
}

func (sh remoteShell) awaitBeginning() error {
	marked := make(chan error, 1)
	go func() {
		_, err := sh.readUntil(begunMarker)
		marked <- err
	}()
	for {
		select {
		case err := <-marked:
			if ended, ok := errors.AsType[*agent.CallError](err); ok {
				return msg.LoginRunsNoCommands.With("detail", ended)
			}
			sh.begun()
			return err
		case <-time.After(startTime):
			if err := sh.stalled(); err != nil {
				return err
			}
		}
	}
}

// run runs a line, which must read all of its input, and returns the lines that it prints.
func (sh remoteShell) run(line string, input io.Reader) ([]string, error) {
	// The line break ends what the login has left of its input.
	request := strings.NewReader("\n" + requestPrefix + line + "\n")
	if _, err := io.Copy(sh.session, io.MultiReader(request, input)); err != nil {
		return nil, broken(err)
	}
	return sh.answer()
}

func (sh remoteShell) answer() ([]string, error) { return sh.readUntil(protocol.Ready) }

// readUntil returns the lines before one that ends in the marker. If the shell ends first, the error is an [*agent.CallError].
func (sh remoteShell) readUntil(marker string) (lines []string, err error) {
	for {
		line, err := sh.out.ReadString('\n')
		if err != nil {
			break
		}
		line = strings.TrimSuffix(line, "\n")
		if strings.HasSuffix(line, marker) {
			return lines, nil
		}
		lines = append(lines, line)
	}
	err = sh.end()
	if ended, ok := errors.AsType[*exit](err); ok {
		return nil, &agent.CallError{Detail: ended.Error()}
	}
	return nil, err
}

// Read reads what follows the last answer.
func (sh remoteShell) Read(p []byte) (int, error) { return sh.out.Read(p) }

// broken keeps only the text of a connection's error. A pipe's has the type of a file's, which no new connection would mend.
func broken(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(err.Error())
}
