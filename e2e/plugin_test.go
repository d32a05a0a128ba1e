//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// install puts a plug-in on the user's PATH, and returns its folder. A shell writes it:
// a file cannot be run while the fork of a parallel test holds it open for writing.
func (u *user) install(name, lines string) (dir string) {
	u.Helper()
	dir = filepath.Join(u.TempDir(), "plug ins")
	must(u, os.Mkdir(dir, 0o700))
	write := `printf '#!/bin/sh\n%s\n' "$2" >"$1" && chmod +x "$1"`
	must(u, exec.CommandContext(u.Context(), "sh", "-c", write, "sh", filepath.Join(dir, "snipe-provider-"+name), lines).Run())
	u.env = append(u.env, "PATH="+dir+":"+os.Getenv("PATH"))
	return dir
}

// pluginUser's account is served by the example. Where a call's name is a key, those lines run instead, with the example as `real`.
func pluginUser(t *testing.T, instead map[string]string) (u *user, dir string) {
	t.Helper()
	python, err := exec.CommandContext(t.Context(), need(t, "python3"), "-c", "import sys; print(sys.executable, end='')").Output()
	must(t, err)
	example, err := filepath.Abs("../examples/plugin/snipe-provider-example")
	must(t, err)
	lines := fmt.Sprintf("read -r request; real() { printf %%s \"$request\" | %s -S %s; }\ncase $request in\n", shell.Quote(string(python)), shell.Quote(example))
	for call, body := range instead {
		lines += fmt.Sprintf("*'\"call\":\"%s\"'*) %s;;\n", call, body)
	}
	u = sandboxUser(t)
	u.editConfig("provider: autodl", "provider: example")
	return u, u.install("example", lines+"*) real;;\nesac")
}

func (u *user) wantOneOrder() {
	u.Helper()
	if orders := len(u.Market.Requests(sandbox.PathOrder)); orders != 1 {
		u.Errorf("%d orders", orders)
	}
	u.wantNoBill()
}

func TestTheExamplePluginRunsAJob(t *testing.T) {
	u, _ := pluginUser(t, nil)
	u.snipe(0, "--type", "4090", "--then", "release", "--trace", "trace", "--", "echo", "hello").prints("hello\n")
	u.wantOneOrder()
	trace, err := os.ReadFile(u.dir + "/trace")
	if must(t, err); len(u.Market.Released()) != 1 || !strings.Contains(string(trace), `"password":"***"`) || strings.Contains(string(trace), sandbox.Token) {
		t.Errorf("released %v, and traced %s", u.Market.Released(), trace)
	}
}

func TestAPluginThatFailsAfterItsOrderCausesNoSecond(t *testing.T) {
	for quoted, lines := range map[string]string{
		"exit status 3": `real >/dev/null; echo '{"error": {"kind": "refused"}}'; echo "$request" >&2; exit 3`,
		"ordering...":   `echo ordering...; real`,
	} {
		t.Run(quoted, func(t *testing.T) {
			u, _ := pluginUser(t, map[string]string{"order": lines})
			p := u.snipe(0, "--type", "4090", "--", "echo", "hello").says(quoted, "hello")
			if u.wantOneOrder(); strings.Contains(p.stderr.String(), sandbox.Token) {
				t.Errorf("the token is in %s", &p.stderr)
			}
		})
	}
}

func TestAHungPluginDoesNotOutliveSnipe(t *testing.T) {
	u, dir := pluginUser(t, map[string]string{"order": `real >/dev/null; sleep 600 & echo $! >pid; wait`})
	p, pid := u.start("--type", "4090", "--", "echo", "hello"), 0
	hangs := eventually(func() bool {
		text, _ := os.ReadFile(dir + "/pid")
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid != 0
	})
	must(t, p.Process.Kill())
	if p.exits(-1); !hangs || !eventually(func() bool { _, alive := proc.Find(pid); return !alive }) {
		t.Fatalf("process %d never came or never went:\n%s", pid, &p.stderr)
	}
	u.snipe(0, "resume").says("hello")
	u.wantOneOrder()
}

func (p *process) verdicts(want string) *process {
	p.t.Helper()
	var checks []struct{ Result string }
	must(p.t, json.Unmarshal([]byte(p.stdout.String()), &checks))
	if got := fmt.Sprint(checks); got != want {
		p.t.Errorf("got %s, want %s:\n%s", got, want, &p.stdout)
	}
	return p
}

func TestProviderCheckPassesTheExampleAndChangesNothing(t *testing.T) {
	u, _ := pluginUser(t, nil)
	u.snipe(0, "provider", "check", "example", "--type", "4090", "--json").verdicts("[{pass} {pass} {pass} {pass} {pass} {pass}]")
	reads := 0
	for _, path := range []string{sandbox.PathPoll, sandbox.PathList, "/api/v1/machine/gpu_type", "/api/v1/wallet/balance"} {
		reads += len(u.Market.Requests(path))
	}
	if all := u.Market.Requests(""); len(all) != reads {
		t.Errorf("not all of these only read: %v", all)
	}
}

func TestProviderCheckFindsFaults(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(0, "provider", "check", "sandbox", "--json").verdicts("[{pass} {pass} {pass} {pass} {pass} {pass}]")
	u.snipe(2, "provider", "check", "sloppy").says("snipe-provider-sloppy")
	u.install("sloppy", "echo Usage: sloppy")
	u.snipe(125, "provider", "check", "sloppy").says("without a token", "describe", "FAIL", "Usage: sloppy")

	u.install("sloppy", `read -r request; case $request in
*describe*) echo '{"result": {"protocol": 1, "currency": "EUR", "abilities": ["balance"]}}';;
*) echo '{"result": {"models": [{"name": "A10"}], "offers": [{"host": "h", "model": "a10"}], "instances": []}}';;
esac`)
	u.editConfig("provider: autodl", "provider: sloppy")
	u.snipe(125, "provider", "check", "sandbox", "--json").verdicts("[{pass} {pass} {fail} {pass} {fail} {fail}]").
		says("Spell a model the same way", "balance is missing", "reads as an empty account")
	u.snipe(0, "provider", "list").says("autodl", "built in", "stop_at", "snipe-provider-sloppy", "balance")
}

func TestAPluginCannotTakeABuiltInName(t *testing.T) {
	u := sandboxUser(t)
	for _, name := range []string{"autodl", "local"} {
		dir := u.install(name, ": >ran")
		u.snipe(0, "instances").says("my-box")
		u.snipe(2, "provider", "check", "local").says("not a market")
		u.snipe(0, "provider", "list").says("snipe-provider-"+name, "not used")
		if _, err := os.Stat(dir + "/ran"); err == nil {
			t.Errorf("%s ran", name)
		}
	}
}
