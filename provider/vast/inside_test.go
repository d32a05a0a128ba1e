//go:build unix

package vast_test

import (
	"crypto/ed25519"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/provider"
)

// These tests run the order's script in real processes, and so in real time.

type rental struct {
	*sandbox.Sandbox
	driver
	id, home string
}

// rent rents a machine whose PATH has only the named programs, and a sleep that waits for the file `late` instead.
func rent(t *testing.T, programs ...string) rental {
	t.Helper()
	bin := filepath.Join(t.TempDir(), "it's $here")
	want(t, os.Mkdir(bin, 0o700), nil)
	paths := map[string]string{}
	for _, name := range append(programs, "sh", "touch", "mkdir", "rm", "mv", "sed", "grep", "sleep") {
		var err error
		if paths[name], err = exec.LookPath(name); err != nil {
			t.Skip(err)
		}
		if name == "python3" { // it may be a version manager's shim, which needs a full PATH
			paths[name] = strings.TrimSpace(string(must(exec.CommandContext(t.Context(), name, "-c", "import sys; print(sys.executable)").Output())(t)))
		}
		if name != "sleep" {
			want(t, os.Symlink(paths[name], filepath.Join(bin, name)), nil)
		}
	}
	sleep := fmt.Sprintf("#!/bin/sh\necho $1 >>\"$HOME/slept\"\nuntil [ -e \"$HOME/late\" ]; do %q 0.02; done\n[ $1 = 1500 ] || %[1]q 60\n", paths["sleep"])
	want(t, os.WriteFile(filepath.Join(bin, "sleep"), []byte(sleep), 0o700), nil)
	t.Setenv("PATH", bin)

	box := must(sandbox.Start(t.Context(), sandbox.Options{Dir: t.TempDir(), Vast: sandbox.VastOptions{Hosts: []sandbox.VastHost{host(1)}}}))(t)
	t.Cleanup(func() { _ = box.Close() })
	r := rental{Sandbox: box, driver: open(t, box.URL, &http.Transport{})}
	search, offer := firstOffer(t, r.driver, provider.Request{GPUs: 3})
	r.id = must(search.Acquire(t.Context(), offer, "x"))(t)
	r.home = box.Machines.Home(r.id)
	eventually(t, "the guard sleeps for 25 minutes", func() bool { return r.read("slept") == "1500\n" })
	return r
}

func (r rental) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(r.home, name))
	return string(data)
}

func (r rental) write(t *testing.T, name, text string) {
	t.Helper()
	want(t, os.WriteFile(filepath.Join(r.home, name), []byte(text), 0o600), nil)
}

func (r rental) off() bool { return r.Vast.Instances()[0].Status == "stopped" }

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never saw that", what)
		}
	}
}

func TestTheGuardStopsAMachineThatNoAgentReached(t *testing.T) {
	for _, client := range []string{"curl", "python3"} {
		t.Run(client, func(t *testing.T) {
			r := rent(t, client)
			r.Vast.Stage("", sandbox.LoseRequest)
			r.write(t, "late", "")
			eventually(t, "it stopped", r.off)
			if own, account := r.Vast.SelfRequests(), r.Vast.Requests(sandbox.VastPathState); len(own) != 1 || len(account) != 0 {
				t.Errorf("stopped by its own key: %v; by the account's: %v", own, account)
			}
		})
	}
}

func TestTheAgentsScriptReplacesTheGuard(t *testing.T) {
	r := rent(t, "curl")
	r.write(t, r.Traits().BootScript, `echo "$SNIPE_BOOT" >>"$HOME/boots"`)
	r.write(t, "late", "")
	time.Sleep(500 * time.Millisecond)
	if len(r.Vast.SelfRequests()) > 0 {
		t.Fatal("the guard stopped a machine that has an agent")
	}
	for boots := 1; boots <= 2; boots++ {
		want(t, r.Stop(t.Context(), r.id), nil)
		eventually(t, "it stopped", r.off)
		want(t, r.Start(t.Context(), r.id), nil)
		eventually(t, "the script ran", func() bool { return len(strings.Fields(r.read("boots"))) == boots })
	}
	if boots := strings.Fields(r.read("boots")); boots[0] == boots[1] || r.read("slept") != "1500\n" {
		t.Errorf("boots %v, sleeps %q", boots, r.read("slept"))
	}
}

func TestALoginHasTheImagesPathAndCanStopItsOwnMachine(t *testing.T) {
	r := rent(t)
	login := must(r.Claims(t.Context()))(t)[0].Login
	_, private, err := ed25519.GenerateKey(nil)
	want(t, err, nil)
	signer := must(ssh.NewSignerFromKey(private))(t)
	dial := func() (*ssh.Client, error) {
		return ssh.Dial("tcp", fmt.Sprint(login.Host, ":", login.Port), &ssh.ClientConfig{
			User: login.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: ssh.InsecureIgnoreHostKey(),
		})
	}
	if _, err := dial(); err == nil {
		t.Fatal("a key that was not installed logged in")
	}
	want(t, r.InstallKey(t.Context(), r.id, string(ssh.MarshalAuthorizedKey(signer.PublicKey()))), nil)
	client := must(dial())(t)
	defer client.Close()
	const probe = `. ./.profile; test -e .no_auto_tmux && echo "$CONTAINER_API_KEY$(command -v python)"`
	if got := must(must(client.NewSession())(t).Output(probe))(t); string(got) != r.home+"/miniconda3/bin/python\n" {
		t.Errorf("a login got %q", got)
	}

	call := r.StopCall(r.id)
	if mode := must(os.Stat(filepath.Join(r.home, call.KeyFile)))(t).Mode(); mode != 0o600 {
		t.Errorf("the key's file is %v", mode)
	}
	send := func(call provider.Call) int {
		request := must(http.NewRequestWithContext(t.Context(), call.Method, call.URL, strings.NewReader(call.Body)))(t)
		request.Header.Set("Authorization", "Bearer "+r.read(call.KeyFile))
		reply, err := new(http.Transport).RoundTrip(request)
		want(t, err, nil)
		defer reply.Body.Close()
		return reply.StatusCode
	}
	if other, own := send(r.StopCall(r.Vast.Order(1, "another"))), send(call); other != http.StatusUnauthorized || own != http.StatusOK {
		t.Errorf("stopping another instance: %d; its own: %d", other, own)
	}
	eventually(t, "it stopped", r.off)
}
