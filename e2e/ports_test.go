//go:build unix

package e2e

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/base/shell"
)

// echoServer returns the port of a server that sends back what it gets.
func echoServer(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

// wantEcho sends more than any window holds, and ends its half of the connection before it has read all.
func wantEcho(t *testing.T, address string) {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	must(t, err)
	defer conn.Close()
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	sent := bytes.Repeat([]byte("0123456789"), 600_000)
	go func() {
		_, _ = conn.Write(sent)
		_ = conn.(*net.TCPConn).CloseWrite() //nolint:forcetypeassert // it was dialled over TCP
	}()
	if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("%d of %d bytes came back: %v", len(got), len(sent), err)
	}
}

// browse follows redirects and keeps cookies. The status is 0 if nothing answers.
func browse(t *testing.T, address string) (status int, body string) {
	jar, _ := cookiejar.New(nil)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	must(t, err)
	response, err := (&http.Client{Jar: jar, Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}

// open starts `snipe open dev`, and returns the address that it prints.
func (u *user) open(args ...string) (*process, *url.URL) {
	u.Helper()
	p := u.start(append([]string{"open", "dev"}, args...)...)
	p.await("until you press Ctrl-C")
	address, err := url.Parse(strings.TrimSpace(p.stdout.String()))
	must(u, err)
	if address.Hostname() != "127.0.0.1" {
		u.Errorf("it is at %s", address)
	}
	return p, address
}

// processesOn returns those of the user's machine whose command has that text.
func (u editorUser) processesOn(text string) []proc.Process {
	return slices.DeleteFunc(proc.List(), func(p proc.Process) bool {
		return !strings.HasPrefix(p.Getenv("SNIPE_ROOT"), u.machines.dir) || !strings.Contains(p.Command, text)
	})
}

func TestARealJupyter(t *testing.T) {
	root := os.Getenv("SNIPE_TEST_JUPYTER")
	if root == "" {
		lacking(t, "set SNIPE_TEST_JUPYTER to the folder of a Python environment with jupyter_server")
	}
	u := newEditorUser(t)
	tree{"notes.txt": "mine"}.Write(t, u.dir)
	tree{"bin/browser": "#!/bin/sh\nprintf %s \"$1\" >~/link.new; mv ~/link.new ~/link"}.Write(t, u.home)
	u.env = append(u.env, "BROWSER=browser")
	u.snipe(0, "up", "dev", "--type", "4090", "--workdir", ".", "--hold", "30s", "--mainland", "--env", "KEY=from-flag", "--setup", "PATH="+shell.Quote(root)+"/bin:$PATH")
	// Many images turn the login off, and listen everywhere.
	tree{
		".jupyter/jupyter_server_config.py":             "c.ServerApp.token = c.IdentityProvider.token = ''\nc.ServerApp.ip = '0.0.0.0'\nc.ServerApp.base_url = '/jupyter/'\n",
		".local/share/jupyter/kernels/busy/kernel.json": `{"display_name": "busy", "argv": ["dd", "if=/dev/zero", "of=/dev/null"]}`,
	}.Write(t, u.machines.dir+"/"+u.Market.Instances()[1].ID)

	p, address := u.open("jupyter")
	token, notes := address.Query().Get("token"), "http://"+address.Host+"/api/contents/notes.txt"
	wantNotes := func() {
		t.Helper()
		if status, body := browse(t, notes+"?token="+token); status != http.StatusOK || !strings.Contains(body, "mine") {
			t.Fatalf("got %d %s\n%s", status, body, &p.stderr)
		}
	}
	wantNotes()
	if status, _ := browse(t, notes); status != http.StatusForbidden {
		t.Errorf("without the token: %d", status)
	}
	var link []byte
	eventually(func() bool { link, _ = os.ReadFile(u.home + "/link"); return link != nil })
	first, _ := browse(t, string(link))
	if second, _ := browse(t, string(link)); first != http.StatusOK || second != http.StatusNotFound || bytes.Contains(link, []byte(token)) {
		t.Errorf("the browser got %s, which gives %d and then %d", link, first, second)
	}
	servers := u.processesOn("--no-browser")
	if len(servers) != 1 || servers[0].Getenv("KEY") != "from-flag" || servers[0].Getenv("HF_ENDPOINT") == "" || !slices.Contains(servers[0].Args, "--ip=127.0.0.1") {
		t.Fatalf("the servers are %v", servers)
	}
	if leaks := u.processesOn(token); len(leaks) > 0 {
		t.Errorf("the token is in %q", leaks[0].Command)
	}

	// A kernel is the user's work, although snipe has started its server. This one never answers.
	go func() {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address.Host+"/api/kernels?token="+token, strings.NewReader(`{"name": "busy"}`))
		if response, err := new(http.Transport).RoundTrip(request); err == nil {
			_ = response.Body.Close()
		}
	}()
	if !eventually(func() bool {
		time.Sleep(500 * time.Millisecond)
		return strings.Contains(u.snipe(0, "status", "dev", "--json").stdout.String(), `"what": "dd"`)
	}) {
		t.Errorf("the guard does not see the kernel:\n%s", &u.snipe(0, "status", "dev", "--json").stdout)
	}

	for _, tunnel := range u.processesOn("agent tunnel") {
		tunnel.Signal(os.Kill)
	}
	p.await("Connected to dev again")
	wantNotes()
	must(t, p.Process.Signal(syscall.SIGINT))
	p.exits(0).says("goes on running")

	p, again := u.open("jupyter", "--no-browser", "--port", address.Port())
	wantNotes()
	if now := u.processesOn("--no-browser"); *again != *address || len(now) != 1 || now[0].PID != servers[0].PID {
		t.Errorf("a second call gives %s, and the servers %v", again, now)
	}
	u.snipe(0, "open", "dev", "jupyter", "--stop").says("has ended")
	if left := append(u.processesOn("--no-browser"), u.processesOn("if=/dev/zero")...); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
	u.snipe(0, "down", "dev")
	p.exits(125).says("Machine dev is off")
	u.wantNoBill()
}

// busyTensorBoard uses a tenth of a processor with nobody looking, as the real one does on a large folder.
const busyTensorBoard = `
import http.server, os, sys, threading, time
flags = dict(zip(sys.argv[1::2], sys.argv[2::2]))
os.chdir(flags["--logdir"])
threading.Thread(target=http.server.HTTPServer((flags["--host"], int(flags["--port"])), http.server.SimpleHTTPRequestHandler).serve_forever).start()
while True:
    until = time.process_time() + 0.03
    while time.process_time() < until: pass
    time.sleep(0.12)
`

func TestAForgottenTensorBoardDoesNotKeepAMachineOn(t *testing.T) {
	python := need(t, "python3")
	u := sandboxUser(t)
	tree{"bin/tensorboard": "#!" + python + busyTensorBoard, "runs/loss": "0.1"}.Write(t, u.dir)
	u.snipe(0, "up", "dev", "--type", "4090", "--workdir", ".", "--hold", "4s", "--setup", "PATH=$PWD/bin:$PATH")
	p, address := u.open("tensorboard", "--logdir", "runs", "--no-browser")
	opened := time.Now()
	if _, body := browse(t, address.String()+"loss"); body != "0.1" {
		t.Fatalf("got %s\n%s", body, &p.stderr)
	}
	for ; u.billing() && time.Since(opened) < time.Minute; time.Sleep(300 * time.Millisecond) {
		browse(t, address.String()) // as its tab does
	}
	if lasted := time.Since(opened); u.billing() || lasted < 8*time.Second {
		t.Fatalf("an open port must count as a silent login, for four times --hold. The machine was on for %v", lasted)
	}
	p.exits(125).says("Machine dev is off")
}
