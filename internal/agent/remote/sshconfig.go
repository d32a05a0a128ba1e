package remote

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/home"
	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// destinationArgs turns [user@]host[:port] into ssh's arguments.
func destinationArgs(destination string) (options []string, host string) {
	at := strings.LastIndexByte(destination, '@') + 1
	name, port, err := net.SplitHostPort(destination[at:])
	if err != nil || strings.HasPrefix(destination, "ssh://") {
		return nil, destination
	}
	return []string{"-p", port}, destination[:at] + name
}

// CommandLineFor is what a person would type to reach [user@]host[:port].
func CommandLineFor(destination string) string {
	options, host := destinationArgs(destination)
	return "ssh " + shell.Quote(append(options, host)...)
}

// settings are what ssh makes of its configuration files for one destination, as `ssh -G` prints them:
// a line for each, with the keyword in lower case.
type settings string

func readSettings(ctx context.Context, program, destination string, options ...string) (settings, error) {
	port, host := destinationArgs(destination)
	cmd := exec.CommandContext(ctx, program, slices.Concat(options, port, []string{"-T", "-G", "--", host})...)
	// The delay is for a child of `Match exec` that keeps the pipe open. It must not cut short a busy computer that is slow to read it.
	cmd.SysProcAttr, cmd.WaitDelay = proc.NewSession(), 10*time.Second
	out, err := cmd.Output()
	failed, ran := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case errors.Is(err, exec.ErrWaitDelay) && len(out) > 0:
		return settings(out), nil
	case errors.Is(err, exec.ErrNotFound):
		return "", msg.SSHMissing.With()
	case ran && strings.Contains(string(failed.Stderr), "Could not resolve"): // CanonicalizeHostname needs the network
		return "", errors.New(strings.TrimSpace(string(failed.Stderr)))
	case ran:
		return "", msg.SSHConfigUnusable.With("host", destination, "detail", strings.TrimSpace(string(failed.Stderr)))
	}
	return settings(out), broken(err)
}

func (s settings) all(keyword string) (values []string) {
	for line := range strings.Lines(string(s)) {
		if value, found := strings.CutPrefix(line, keyword+" "); found {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

func (s settings) get(keyword string) string { return cmp.Or(s.all(keyword)...) }

// has reports whether a setting is on. ssh has many words for one that is not.
func (s settings) has(keyword string) bool {
	return !slices.Contains([]string{"", "none", "no", "false", "0", "default"}, s.get(keyword))
}

func (s settings) hasProxy() bool { return s.has("proxyjump") || s.has("proxycommand") }

// forCommands returns the options that undo what the user has set up for their own sessions, and
// supply what unattended work needs. A setting is overridden only where it is on, since an older ssh lacks some.
func (s settings) forCommands() []string {
	options := []string{"-x", "-oClearAllForwardings=yes"}
	for _, o := range []struct {
		needed bool
		option string
	}{
		{s.has("remotecommand"), "RemoteCommand=none"},
		{s.has("sessiontype") || s.get("sessiontype") == "none", "SessionType=default"},
		{s.has("stdinnull"), "StdinNull=no"},
		{s.has("forkafterauthentication"), "ForkAfterAuthentication=no"},
		{!s.has("serveraliveinterval"), fmt.Sprint("ServerAliveInterval=", keepAlive.Seconds())},
		// Through a proxy the time would include a person's answers to the jump host.
		{!s.has("connecttimeout") && !s.hasProxy(), fmt.Sprint("ConnectTimeout=", loginTime.Seconds())},
	} {
		if o.needed {
			options = append(options, "-o"+o.option)
		}
	}
	return options
}

// withKey returns the options that have ssh try that key first. Naming one makes ssh forget its default keys, so those are named too.
func (s settings) withKey(file string) []string {
	options := []string{"-i", home.Expand(file)}
	for _, other := range s.all("identityfile") {
		if _, err := os.Stat(home.Expand(other)); err == nil {
			options = append(options, "-i", other)
		}
	}
	return options
}

// keptOpen is how long a shared connection stays open after its last use.
const keptOpen = "10m"

// sharing returns the options with which later commands use this login again. The user's own arrangement for that is kept.
func (s settings) sharing() (options []string) {
	if !s.has("controlpersist") {
		// Without ControlPersist the first ssh carries all the others, and closing it would end their sessions.
		options = []string{"-oControlPersist=" + keptOpen}
	}
	if s.has("controlpath") {
		return options
	}
	// The name changes with any setting, so that an edited configuration counts at once.
	sum := sha256.Sum256([]byte(s))
	socket, usable := controlSocket(fmt.Sprintf("%x", sum[:8]))
	if !usable {
		return nil
	}
	return append(options, "-oControlMaster=auto", "-S", NoTokens(socket))
}

// controlSocket returns a path in a folder that no other user can enter. Windows has none, and its ssh shares no connections.
func controlSocket(name string) (path string, usable bool) {
	// macOS allows a socket 103 bytes, of which ssh needs 17 for a temporary name.
	const longest = 86
	dir := filepath.Join(os.TempDir(), fmt.Sprint("snipe-ssh-", os.Getuid()))
	path = filepath.Join(dir, name)
	if os.Getuid() < 0 || len(path) > longest {
		return "", false
	}
	_ = os.Mkdir(dir, 0o700) // what counts is the folder that is there afterwards
	info, err := os.Lstat(dir)
	return path, err == nil && info.IsDir() && info.Mode().Perm() == 0o700 && proc.Owner(info) == os.Getuid()
}
