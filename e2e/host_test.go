//go:build unix

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// labServers boots real SSH servers, which the user knows as gpu0, gpu1, … and logs in to with a key in ssh-agent.
func (u *user) labServers(machines *openSSH, count int, sshConfig string) (ports []int) {
	home, socket := filepath.Dir(u.dir), filepath.Join(u.TempDir(), "a")
	_, err := serve(u, nil, need(u, "ssh-agent"), "-D", "-a", socket)
	must(u, err)
	key, err := os.ReadFile(machines.dir + "/host_ed25519.pub")
	must(u, err)
	var known string
	for i := range count {
		name := fmt.Sprint("gpu", i)
		login, err := machines.Boot(sandbox.MachineSpec{ID: name})
		must(u, err)
		u.Cleanup(func() { machines.Halt(name) })
		ports = append(ports, login.Port)
		sshConfig += fmt.Sprintf("Host %s\n  HostName 127.0.0.1\n  Port %d\n", name, login.Port)
		known += fmt.Sprintf("[127.0.0.1]:%d %s", login.Port, key) // only one of the server's two keys
		if !eventually(func() bool {
			conn, err := new(net.Dialer).DialContext(u.Context(), "tcp", fmt.Sprint("127.0.0.1:", login.Port))
			return err == nil && conn.Close() == nil
		}) {
			u.Fatal("sshd did not start")
		}
	}
	// ssh finds its files by the system's record of the user, and not by HOME.
	sshConfig += fmt.Sprintf("Host *\n  User root\n  GlobalKnownHostsFile /dev/null\n  UserKnownHostsFile %[1]s/.ssh/known_hosts\n  IdentityFile %[1]s/.ssh/id\n", home)
	tree{
		".ssh/config": sshConfig, ".ssh/known_hosts": known,
		"bin/ssh": "#!/bin/sh\nexec " + shell.Quote(need(u, "ssh"), "-F", home+"/.ssh/config") + ` "$@"`,
	}.Write(u, home)
	// The socket of a shared connection needs a shorter path than a test's own folders have.
	short, err := os.MkdirTemp("", "")
	must(u, err)
	u.Cleanup(func() { _ = os.RemoveAll(short) })
	tool(u, "env", "SSH_AUTH_SOCK="+socket, "ssh-add", machines.dir+"/id")
	u.env = append(u.env, "SSH_AUTH_SOCK="+socket, "TMPDIR="+short, "PATH="+home+"/bin:"+os.Getenv("PATH"), "SNIPE_CONFIG="+home+"/config.yaml")
	return ports
}

func (u *user) configure(accounts string) {
	home := filepath.Dir(u.dir)
	tree{"config.yaml": "keep_awake: false\naccounts:\n  " + accounts + "\n"}.Write(u, home)
	u.env = append(u.env, "SNIPE_CONFIG="+home+"/config.yaml")
}

// silentHost accepts connections and says nothing.
func silentHost(t testing.TB) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func TestALabOverOpenSSH(t *testing.T) {
	t.Parallel()
	u, machines := newUser(t), newOpenSSH(t, standInNVML(t))
	ports := u.labServers(machines, 2, "Match user git\n  Port 1\nHost gpu1\n  ProxyJump gpu0\n")
	tree{"train.sh": "echo $CUDA_VISIBLE_DEVICES; mkdir out; echo $SSH_CONNECTION | cut -d' ' -f4 >out/port"}.Write(t, u.dir)

	u.configure("lab: {provider: host, hosts: ['" + silentHost(t) + "', gpu1]}")
	u.snipe(0, strings.Fields("--on lab --settle 0 --workdir . --output out -- sh train.sh")...).says("ssh gpu1", "through nvml").prints("GPU-2\n")
	tree{"port": fmt.Sprintln(ports[1])}.Check(t, u.dir+"/out")
	u.snipe(0, "ssh", "--", "ls").says("train.sh")

	u.configure("lab: {provider: host, hosts: [gpu0, gpu1]}")
	u.snipe(0, "gpus", "--on", "lab").says("lab gpu0", "GPU is lost", "ECC", "idle").says("lab gpu1")
	u.snipe(2, "--on", "lab", "--gpus", "2", "--", "true").says("only 1 here")
	u.snipe(0, "--on", "lab", "--dry-run").says("Would take 1 × Stand-in RTX 4090")
}
