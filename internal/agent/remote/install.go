package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/agentbin"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const binDir = `"$HOME"/` + protocol.BinDir

// link is a connection with a working agent at its other end.
type link struct {
	*Conn
	executable string // a shell word
}

func (l link) Call(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	return l.run(ctx, "exec "+l.executable+" "+protocol.Word+" "+shell.Quote(args...), stdin, stdout)
}

// Agent makes sure that an agent which runs there is on the machine. The link owns the connection.
func (c *Conn) Agent(ctx context.Context, agents *agentbin.Finder, progress func(sent, total int64)) (agent.Link, error) {
	const survey = `uname -sm; getconf GNU_LIBC_VERSION 2>/dev/null || echo; cd ` + binDir + ` 2>/dev/null && printf '%s\n' *; true`
	out, err := c.runFirst(ctx, survey)
	if err != nil {
		return nil, err
	}
	lines := append(strings.Split(out, "\n"), "")
	platform, installed := agentbin.ParsePlatform(lines[0], lines[1]), lines[2:]

	var problems []error
	for binary, err := range agents.For(ctx, platform) {
		if err == nil {
			l := link{c, binDir + "/" + binary.Name}
			if !slices.Contains(installed, binary.Name) {
				err = l.install(ctx, binary, progress)
			}
			if err == nil {
				return l, nil
			}
			if _, permanent := errors.AsType[*agent.CallError](err); !permanent {
				return nil, err
			}
		}
		problems = append(problems, err)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, msg.NoAgentRunsThere.With("platform", platform, "detail", errors.Join(problems...))
}

// install gives the executable its name only once it has been seen to run.
func (l link) install(ctx context.Context, binary agentbin.Binary, progress func(sent, total int64)) error {
	compressed, size, err := binary.Compressed()
	if err != nil {
		return &agent.CallError{Detail: err.Error()}
	}
	defer compressed.Close()
	line := fmt.Sprintf(`umask 077; mkdir -p %[1]s && new=%[2]s.$$ && gzip -dc >"$new" && chmod 700 "$new" && "$new" version >/dev/null && mv "$new" %[2]s || { rm -f "$new"; exit 1; }`,
		binDir, l.executable)
	meter := &transfer.Meter{W: io.Discard, Progress: func(sent int64) { progress(sent, size) }}
	return l.run(ctx, line, io.TeeReader(compressed, meter), io.Discard)
}
