//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// assistant is a client of `snipe mcp`.
type assistant struct {
	*mcp.ClientSession
	u *user
}

func (u *user) assistant(flags ...string) assistant {
	u.Helper()
	server := u.command(append([]string{"mcp"}, flags...)...)
	server.Stdout = nil
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(u.Context(), &mcp.CommandTransport{Command: server.Cmd}, nil)
	must(u, err)
	u.Cleanup(func() { _ = session.Close() })
	return assistant{session, u}
}

func (a assistant) tools() string {
	listed, err := a.ListTools(a.u.Context(), nil)
	must(a.u, err)
	var names []string
	for _, tool := range listed.Tools {
		names = append(names, tool.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func (a assistant) try(tool, arguments string) (text string, failed bool) {
	a.u.Helper()
	result, err := a.CallTool(a.u.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		return err.Error(), true
	}
	if content, ok := result.Content[0].(*mcp.TextContent); ok {
		text = content.Text
	}
	for _, secret := range []string{sandbox.Token, sandbox.ChatSecret, "a-private-value"} {
		if strings.Contains(text, secret) {
			a.u.Errorf("%s shows a secret: %s", tool, text)
		}
	}
	return text, result.IsError
}

// call returns the id in the answer, which must have those words.
func (a assistant) call(tool, arguments string, words ...string) (id string) {
	a.u.Helper()
	text, failed := a.try(tool, arguments)
	if failed || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
		a.u.Fatalf("%s %s: want %q in %s", tool, arguments, words, text)
	}
	var answer struct{ Result struct{ ID string } }
	_ = json.Unmarshal([]byte(text), &answer) // not every answer has one
	return answer.Result.ID
}

func (a assistant) refused(tool, arguments, words string) {
	a.u.Helper()
	if text, failed := a.try(tool, arguments); !failed || !strings.Contains(text, words) {
		a.u.Errorf("%s %s: want a refusal with %q, got %s", tool, arguments, words, text)
	}
}

const readingTools = "logs machines metrics offers quote results status wait"

func TestAnAssistantCanOnlyReadByDefault(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(0, "--name", "mine", "--type", "4090", "--", "seq 2000; echo epoch 1 loss: 2; echo epoch 2 loss: 1; echo done")
	orders := len(u.Market.Requests(sandbox.PathOrder))
	a := u.assistant()
	if got := a.tools(); got != readingTools {
		t.Errorf("it has %s", got)
	}
	a.call("offers", `{"gpu": 4090}`, "RTX 4090")
	a.call("quote", `{"gpu": "4090", "command": "python train.py", "budget": 5}`, "an hour", "at most")
	a.call("status", `{}`, `"mine"`, "succeeded")
	a.call("machines", `{}`, `"off"`)
	a.call("metrics", `{"run": "mine"}`, `"loss"`)
	a.call("wait", `{"run": "mine"}`, `"exit_code":0`)
	if text, _ := a.try("logs", `{"lines": 100000}`); !strings.Contains(text, `1999\n`) || strings.Contains(text, `1400\n`) {
		t.Errorf("the log is not bounded: %.200s", text)
	}
	a.refused("start_run", `{"command": "true", "budget": 1}`, "unknown tool")
	if len(u.Market.Requests(sandbox.PathOrder)) != orders {
		t.Error("it has ordered")
	}
}

func TestAnAssistantKeepsToItsAllowanceAcrossRestarts(t *testing.T) {
	u := sandboxUser(t)
	a := u.assistant("--allow-spend", "10")
	const long = `{"gpu": 4090, "command": "echo key $KEY; sleep 600", "env": ["KEY=a-private-value"], "budget": 6}`
	id := a.call("start_run", long, `"allowance_left":"¥4.00"`)
	must(t, a.Close())

	a = u.assistant("--allow-spend", "10")
	if again := a.call("start_run", long, `"repeated":true`); again != id {
		t.Errorf("the same call gave %s and %s", id, again)
	}
	run := `{"run": "` + id + `"`
	a.refused("start_run", `{"gpu": 4090, "command": "true", "budget": 5}`, "more than the ¥4.00")
	a.refused("start_run", `{"gpu": 4090, "command": "true", "budget": 5, "allow_spend": 100}`, "allow_spend")
	a.refused("extend", run+`, "budget": 5}`, "more than the ¥4.00")
	eventually(func() bool { text, _ := a.try("logs", run+"}"); return strings.Contains(text, "key") })
	a.call("logs", run+"}", "key ***")
	a.call("status", run+"}", `"running"`)
	for range 2 {
		a.call("extend", run+`, "budget": 1}`, `"allowance_left":"¥3.00"`)
	}
	a.call("wait", run+`, "seconds": 1}`, `"ended":false`)
	a.call("stop", run+"}", `"allowance_left":"¥9.`)
	u.wantNoBill()
	if orders := len(u.Market.Requests(sandbox.PathOrder)); orders != 1 {
		t.Errorf("%d orders", orders)
	}
}

func TestAnAssistantRunsASweepAndRetries(t *testing.T) {
	u := sandboxUser(t)
	a := u.assistant("--allow-spend", "10")
	tree{"train.sh": "exit 3"}.Write(t, u.dir)
	failed := a.call("start_run", `{"gpu": 4090, "workdir": ".", "output": "out", "command": "sh train.sh", "budget": 2}`)
	a.call("wait", `{"run": "`+failed+`"}`, `"exit_code":3`)
	tree{"train.sh": "mkdir -p out; echo $1 >out/value; echo epoch 1 loss: 9; echo epoch 2 loss: $1"}.Write(t, u.dir)
	a.call("wait", `{"run": "`+a.call("retry", `{"run": "`+failed+`"}`)+`"}`, `"exit_code":0`)

	sweep := a.call("start_sweep", `{"gpu": 4090, "workdir": ".", "command": "sh train.sh {v}", "params": ["v=2,1"], "metric": "loss", "budget": 3}`)
	a.call("wait", `{"run": "`+sweep+`"}`, `"exit_code":0`)
	a.call("results", `{"rows": 1}`, `"trials":2`, `"v":"1"`)
	if !eventually(func() bool {
		return !u.billing() && !strings.Contains(u.snipe(0, "status", "--json").stdout.String(), `"attached":true`)
	}) {
		t.Error("a machine bills, or a run is still driven")
	}
	tree{"value": "\n"}.Check(t, u.dir+"/out")
}

func TestAnAssistantStaysInsideItsProject(t *testing.T) {
	u := sandboxUser(t)
	home := filepath.Dir(u.dir)
	tree{"private/notes": "x", "project/linked/train.py": ""}.Write(t, home)
	must(t, os.Symlink(home+"/private", u.dir+"/linked/data"))
	u.snipe(0, "--name", "mine", "--type", "4090", "--budget", "5", "--detach", "--", "sleep 600")
	a := u.assistant("--allow-spend", "10")
	for arguments, words := range map[string]string{
		`"workdir": ".."`: "cannot be sent", `"data": ["~/private"]`: "cannot be sent", `"workdir": "linked"`: "cannot be sent", `"workdir": "linked/data"`: "cannot be sent",
		`"output": "../private"`: "inside the job's folder", `"env": ["HOME"]`: "NAME=VALUE", `"on": "local"`: "on this computer",
		`"name": "mine"`: "not started from here", `"then": "release"`: "then",
	} {
		a.refused("start_run", `{"gpu": 4090, "command": "true", "budget": 1, `+arguments+`}`, words)
	}
	a.refused("stop", `{"run": "mine"}`, "only to a run that was started from here")
	a.refused("extend", `{"run": "mine", "budget": 1}`, "only to a run that was started from here")
	u.snipe(2, "mcp", "--allow-spend", "1", "--project", home).says("--project")
	if orders := len(u.Market.Requests(sandbox.PathOrder)); orders != 1 || !u.billing() {
		t.Errorf("%d orders, or the user's own run has ended", orders)
	}
	u.snipe(0, "stop", "mine")
}

// The Inspector is the protocol's own client, in TypeScript. It is not installed in CI: docs/contributing/testing.md says how to run this.
func TestTheMCPInspectorCanUseTheServer(t *testing.T) {
	inspector, err := exec.LookPath("mcp-inspector")
	if err != nil {
		t.Skip("mcp-inspector is not installed")
	}
	u := sandboxUser(t)
	tree{"serve": "#!/bin/sh\nexec env '" + strings.Join(u.env, "' '") + "' " + binary + " mcp --allow-spend 5"}.Write(t, u.dir)
	must(t, os.Chmod(u.dir+"/serve", 0o700))
	client := *u
	client.program, client.env = []string{inspector, "--cli", u.dir + "/serve"}, append(slices.Clone(u.env), "MCP_INSPECTOR_SECRET_STORE=memory")
	client.snipe(0, "--method", "tools/list", "--strict").says("start_run")
	client.snipe(0, "--method", "tools/call", "--tool-name", "start_run", "--tool-arg", "gpu=4090", "command=echo hello", "budget=1").says("Started as")
	client.snipe(0, "--method", "tools/call", "--tool-name", "wait").says(`exit_code\":0`)
	client.snipe(0, "--method", "tools/call", "--tool-name", "logs").says("hello")
	u.snipe(0, "stop", "--all")
}
