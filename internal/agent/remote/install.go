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
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const binDir = `"$HOME"/` + protocol.BinDir

// survey prints the machine's platform on two lines, and then the agents that it has.
// It names the agent's folder, by which the guard knows that the shell is not a person's.
const survey = `(` + unseen + `uname -sm; getconf GNU_LIBC_VERSION 2>/dev/null || echo; cd ` + binDir + ` 2>/dev/null && printf '%s\n' *)`

// unseen keeps a subshell's programs from looking like a login.
// A first-release agent would take a login for the machine's owner, and never stop the machine.
const unseen = `unset SSH_CONNECTION; `

// provide returns, as a shell word, an agent that runs on the machine. found is what [survey] printed.
func provide(ctx context.Context, sh remoteShell, found []string, agents *agentbin.Finder, progress func(sent, total int64)) (string, error) {
	found = append(found, "", "")
	platform, installed := agentbin.ParsePlatform(found[0], found[1]), found[2:]

	var problems []error
	for binary, err := range agents.For(ctx, platform) {
		if err != nil {
			problems = append(problems, err)
			continue
		}
		executable := binDir + "/" + binary.Name
		if !slices.Contains(installed, binary.Name) {
			err = install(sh, binary, executable, progress)
		}
		if _, permanent := errors.AsType[*agent.CallError](err); !permanent {
			return executable, err
		}
		problems = append(problems, err)
	}
	return "", msg.NoAgentRunsThere.With("platform", platform, "detail", errors.Join(problems...))
}

// install gives the executable its name only once it has been seen to run.
func install(sh remoteShell, binary agentbin.Binary, executable string, progress func(sent, total int64)) error {
	compressed, size, err := binary.Compressed()
	if err != nil {
		return &agent.CallError{Detail: err.Error()}
	}
	defer compressed.Close()
	const success = "installed"
	line := fmt.Sprintf(`(`+unseen+`head -c %d | (umask 077; new=%[2]s.$$; `+
		`mkdir -p %[3]s && gzip -dc >"$new" && chmod 700 "$new" && "$new" version >/dev/null && mv "$new" %[2]s && echo %[4]s || { cat >/dev/null; rm -f "$new"; })) 2>&1`,
		size, executable, binDir, success)
	meter := &transfer.Meter{W: io.Discard, Progress: func(sent int64) { progress(sent, size) }}
	output, err := sh.run(line, io.TeeReader(compressed, meter))
	if err == nil && !slices.Contains(output, success) {
		return &agent.CallError{Detail: fmt.Sprintf("%.500s", strings.Join(output, "\n"))}
	}
	return err
}
