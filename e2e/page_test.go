package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// askPage sends a request to the page at that address, which has the token.
func askPage(t *testing.T, address, method, path string) string {
	t.Helper()
	page, err := url.Parse(address)
	must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+page.Host+path, nil)
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+page.Query().Get("token"))
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return string(body)
}

func (p *process) pageAddress() (address string) {
	p.t.Helper()
	pattern := regexp.MustCompile(`The page is at (\S*\w)`)
	if !eventually(func() bool { return pattern.MatchString(p.stderr.String()) }) {
		p.t.Fatalf("no page:\n%s", &p.stderr)
	}
	return pattern.FindStringSubmatch(p.stderr.String())[1]
}

func TestTheDemoFillsThePageAndItsRunsCanBeStopped(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	daemon := u.start("daemon", "--demo", "--listen", "0")
	address := daemon.pageAddress()
	shows := func(path, text string) {
		t.Helper()
		var body string
		if !eventually(func() bool {
			body = askPage(t, address, http.MethodGet, "/api/v1/"+path)
			return strings.Contains(body, text)
		}) {
			t.Fatalf("%s lacks %s: %s\n%s", path, text, body, &daemon.stderr)
		}
	}
	shows("runs/pretrain", `"state":"hunting"`)
	shows("runs/finetune/log", "epoch 2/")
	for _, name := range []string{"pretrain", "finetune"} {
		askPage(t, address, http.MethodPost, "/api/v1/runs/"+name+"/stop")
		shows("runs/"+name, `"state":"stopped"`)
	}
	shows("runs/finetune", `"last_checkpoint"`)
	shows("runs/evaluate", `"state":"succeeded"`)
	shows("runs/big-batch", `"state":"failed"`)
	shows("history", `"window"`)
	shows("labs", `"owner":"vision"`)
	shows("schedules", `"nightly"`)
	shows("sweeps/learning-rate", `"pace":"8"`)
	beside := *u
	beside.env = append(slices.Clone(u.env), strings.Fields(regexp.MustCompile(`export (.*)`).FindStringSubmatch(daemon.stderr.String())[1])...)
	beside.snipe(0, "status").says("big-batch")

	must(t, daemon.Process.Signal(os.Interrupt))
	daemon.exits(0).says("DEMO", "made up")
	if _, err := os.Stat(filepath.Join(u.dir, "..", "state", "ledger.db")); err == nil {
		t.Error("the demo opened the user's ledger")
	}
}

func TestThePagesTokenStaysOutOfTheDaemonsLog(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(125, "daemon", "url").says("Start one with")
	u.snipe(2, "daemon", "--listen", "0.0.0.0:7647").says("only on this computer", "ssh -L")
	u.snipe(125, "daemon", "--listen", strings.TrimPrefix(u.URL, "http://")).says("cannot listen", "--listen")

	u.env = append(u.env, "SNIPE_LISTEN=0")
	daemon := u.start("daemon")
	origin := daemon.pageAddress()
	var access struct{ URL, Origin, Token string }
	must(t, json.Unmarshal([]byte(u.snipe(0, "daemon", "url", "--json").stdout.String()), &access))
	if body := askPage(t, access.URL, http.MethodGet, "/metrics"); access.Origin != origin || !strings.Contains(body, "snipe_machines_billing 0") {
		t.Errorf("%+v, announced as %s, answers %.200s", access, origin, body)
	}
	must(t, daemon.Process.Signal(os.Interrupt))
	if strings.Contains(daemon.exits(0).stderr.String()+daemon.stdout.String(), access.Token) {
		t.Errorf("the token is in the log:\n%s", &daemon.stderr)
	}
}

func TestThePageWarnsOfResultsOnADisk(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(0, "--name", "away", "--type", "4090", "--detach", "--output", "out", "--", "mkdir out; echo 1 >out/model")
	eventually(func() bool { return !u.billing() })
	u.snipe(0, "status")
	daemon := u.start("daemon", "--listen", "0")
	daemon.pageAddress()
	address := strings.TrimSpace(u.snipe(0, "daemon", "url").stdout.String())
	var body string
	eventually(func() bool {
		body = askPage(t, address, http.MethodGet, "/api/v1/machines")
		return strings.Contains(body, `"checked"`)
	})
	for _, want := range []string{`"state":"off"`, `"wiped_at"`, "snipe fetch"} {
		if !strings.Contains(body, want) {
			t.Errorf("%s lacks %s", body, want)
		}
	}
	must(t, daemon.Process.Signal(os.Interrupt))
	daemon.exits(0)
}
