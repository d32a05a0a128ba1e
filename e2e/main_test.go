//go:build unix

// Package e2e runs the built program as a user would: against the sandbox, and where
// they are installed, against real OpenSSH and S3 servers. Everything stays on loopback.
package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

type tree = testfiles.Tree

// binary is the program under test, and agentCache the compressed copy that all tests share.
var binary, agentCache string

func TestMain(m *testing.M) {
	// Under nohup, or in a script's background, children would inherit that these are ignored. One that is caught they get afresh.
	for _, s := range []os.Signal{syscall.SIGHUP, os.Interrupt} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	// These tests mostly wait for other processes, so more of them run at once than there are cores, unless -parallel says otherwise.
	_ = flag.Set("test.parallel", strconv.Itoa(max(7, runtime.GOMAXPROCS(0))))
	dir, err := os.MkdirTemp("", "snipe-e2e-")
	if err == nil {
		binary, agentCache = filepath.Join(dir, "snipe"), filepath.Join(dir, "agents")
		err = errors.Join(build(dir), os.Mkdir(agentCache, 0o700))
	}
	status := 1
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	} else {
		status = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

// build puts the program in dir, with its agent beside it as in a package.
func build(dir string) error {
	race := "-race=" + strconv.FormatBool(os.Getenv("SNIPE_TEST_RACE") != "")
	cmd := exec.CommandContext(context.Background(), "go", "build", race, "-ldflags=-s -w", "-o", dir, "../cmd/snipe", "../cmd/snipe-agent")
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return err
	}
	return os.Rename(filepath.Join(dir, "snipe-agent"), filepath.Join(dir, "snipe-agent-linux-"+runtime.GOARCH))
}

// lacking skips a test whose tool is missing, except in CI, which installs them all.
func lacking(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("SNIPE_TEST_EVERYTHING") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}

func need(t testing.TB, program string) string {
	t.Helper()
	for _, name := range []string{program, "/usr/sbin/" + program} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	lacking(t, program+" is not installed")
	return ""
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// user has a folder of their own, and an environment with nothing of this computer's but PATH.
type user struct {
	testing.TB
	*sandbox.Sandbox
	dir string
	env []string
	// program is how snipe is started.
	program []string
}

func newUser(t testing.TB) *user {
	t.Helper()
	home := t.TempDir()
	u := &user{TB: t, dir: filepath.Join(home, "project"), program: []string{binary}}
	u.env = []string{"HOME=" + home, "SNIPE_HOME=" + home + "/state", "SNIPE_QUEUE=" + home + "/queue", "SNIPE_POLICY=" + home + "/policy.yaml", "TMPDIR=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0 halt_on_error=1"}
	must(t, os.Mkdir(u.dir, 0o700))
	must(t, os.Mkdir(home+"/state", 0o700))
	must(t, os.Symlink(agentCache, home+"/state/agents"))
	return u
}

// quickMarket has cards at once, and boots in no time.
func quickMarket() sandbox.FleetOptions {
	options := sandbox.DemoStock(0)
	options.Timing = sandbox.Timing{}
	return options
}

// withSandbox gives the user an account. The machines' folders have a space in their path.
func (u *user) withSandbox(options sandbox.Options) *user {
	u.Helper()
	options.Dir = filepath.Join(u.TempDir(), "sand box")
	must(u, os.Mkdir(options.Dir, 0o700))
	var err error
	u.Sandbox, err = sandbox.Start(u.Context(), options)
	must(u, err)
	u.Cleanup(func() { _ = u.Close() })
	u.env = append(u.env, "SNIPE_CONFIG="+u.Config)
	return u
}

func sandboxUser(t *testing.T) *user {
	t.Helper()
	t.Parallel()
	return newUser(t).withSandbox(sandbox.Options{Market: quickMarket()})
}

func (u *user) editConfig(from, to string) {
	u.Helper()
	data, err := os.ReadFile(u.Config)
	must(u, err)
	must(u, os.WriteFile(u.Config, bytes.Replace(data, []byte(from), []byte(to), 1), 0o600))
}

// output is a buffer that may be read while a process writes to it.
type output struct {
	mu   sync.Mutex
	data []byte
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.data = append(o.data, p...)
	return len(p), nil
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.data)
}

type process struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr output
}

func (u *user) command(args ...string) *process {
	ctx, cancel := context.WithTimeout(u.Context(), 5*time.Minute)
	u.Cleanup(cancel)
	p := &process{t: u, Cmd: exec.CommandContext(ctx, u.program[0], slices.Concat(u.program[1:], args)...)}
	p.Dir, p.Env, p.Stdout, p.Stderr = u.dir, u.env, &p.stdout, &p.stderr
	return p
}

func (u *user) start(args ...string) *process {
	u.Helper()
	p := u.command(args...)
	must(u, p.Start())
	return p
}

// snipe runs the program and checks its exit status.
func (u *user) snipe(want int, args ...string) *process {
	u.Helper()
	return u.start(args...).exits(want)
}

func (p *process) exits(want int) *process {
	p.t.Helper()
	if _ = p.Wait(); p.ProcessState.ExitCode() != want {
		p.t.Fatalf("%q: %v, want status %d\n%s%s", p.Args[1:], p.ProcessState, want, &p.stdout, &p.stderr)
	}
	return p
}

// says checks that the phrases are in the output, in order.
func (p *process) says(phrases ...string) *process {
	p.t.Helper()
	all := p.stderr.String() + p.stdout.String()
	rest := all
	for _, phrase := range phrases {
		var found bool
		if _, rest, found = strings.Cut(rest, phrase); !found {
			p.t.Fatalf("%q does not say %q:\n%s", p.Args[1:], phrase, all)
		}
	}
	return p
}

func (p *process) prints(want string) {
	p.t.Helper()
	if got := p.stdout.String(); got != want {
		p.t.Errorf("%q printed\n%s\nwant\n%s\n%s", p.Args[1:], got, want, &p.stderr)
	}
}

func (p *process) await(phrase string) {
	p.t.Helper()
	if !eventually(func() bool { return strings.Contains(p.stdout.String()+p.stderr.String(), phrase) }) {
		p.t.Fatalf("%q never said %q:\n%s%s", p.Args[1:], phrase, &p.stdout, &p.stderr)
	}
}

// eventually waits for another process to bring something about.
func eventually(done func() bool) bool {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if done() {
			return true
		}
	}
	return false
}

type jsonEvent struct {
	Time            time.Time
	Run, Type, Text string
	Source, Code    string
	ExitCode        *int `json:"exit_code"`
}

func (p *process) events() (events []jsonEvent) {
	p.t.Helper()
	for line := range strings.Lines(p.stdout.String()) {
		var e jsonEvent
		if err := json.Unmarshal([]byte(line), &e); err != nil || e.Time.IsZero() || e.Type == "" {
			p.t.Fatalf("not an event: %q: %v", line, err)
		}
		events = append(events, e)
	}
	return events
}

func (p *process) event(eventType string) jsonEvent {
	p.t.Helper()
	events := p.events()
	i := slices.IndexFunc(events, func(e jsonEvent) bool { return e.Type == eventType })
	if i < 0 {
		p.t.Fatalf("no %s event in\n%s", eventType, &p.stdout)
	}
	return events[i]
}

func (u *user) billing() bool {
	return slices.ContainsFunc(u.Market.Instances(), sandbox.Instance.Billing)
}

func (u *user) wantNoBill() {
	u.Helper()
	if u.billing() {
		u.Errorf("an instance bills: %+v", u.Market.Instances())
	}
}

// myBox is the home folder of the sandbox account's own instance.
func (u *user) myBox() string { return u.Machines.Home(u.Market.Instances()[0].ID) }
