//go:build unix

package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// sshUser has the account lab, whose one host is a real SSH server with the alias gpu0.
type sshUser struct {
	*user
	server *openSSH
	port   int
	// home has the user's .ssh folder, whose configuration is at first usual.
	home, usual string
}

// newSSHUser starts the server once prepare has set it up.
func newSSHUser(t *testing.T, prepare func(*openSSH)) sshUser {
	t.Helper()
	t.Parallel()
	u := sshUser{user: newUser(t), server: newOpenSSH(t, standInNVML(t))}
	prepare(u.server)
	u.port, u.home = u.labServers(u.server, 1, "")[0], filepath.Dir(u.dir)
	u.usual = testfiles.Read(t, u.home+"/.ssh")["config"]
	u.configure("lab: {provider: host, hosts: [gpu0]}")
	return u
}

// set writes files in the .ssh folder, and puts "config" before the usual configuration.
// PORT is the server's port, KEYS the folder of its keys and the user's, and DIR the .ssh folder.
func (u sshUser) set(files tree) {
	fill := strings.NewReplacer("PORT", fmt.Sprint(u.port), "KEYS", u.server.dir, "DIR", u.home+"/.ssh")
	filled := tree{"config": u.usual}
	for name, text := range files {
		filled[name] = fill.Replace(text) + "\n" + filled[name]
	}
	filled.Write(u, u.home+"/.ssh")
	for name := range filled {
		must(u, os.Chmod(u.home+"/.ssh/"+name, 0o600))
	}
}

// unattended asks for the cards with no terminal, also if the test has one.
func (u sshUser) unattended(want int) *process {
	u.Helper()
	p := u.command("gpus", "--on", "lab")
	p.SysProcAttr = proc.NewSession()
	must(u, p.Start())
	return p.exits(want)
}

// attended starts snipe on a terminal. answer types keys once a question has come.
func (u sshUser) attended(args ...string) (p *process, answer func(question, keys string)) {
	p = u.command(args...)
	p.Stdout, p.Stderr = nil, nil
	terminal, err := pty.StartWithSize(p.Cmd, &pty.Winsize{Cols: 200, Rows: 40})
	must(u, err)
	u.Cleanup(func() { _ = terminal.Close() })
	go io.Copy(&p.stdout, terminal) //nolint:errcheck // ends with the process
	return p, func(question, keys string) {
		p.await(question)
		_, err := terminal.WriteString(keys)
		must(u, err)
	}
}

func (s *openSSH) logged(phrase string) int { return strings.Count(s.log.String(), phrase) }

func (s *openSSH) publicKey(name string) string {
	return strings.TrimSpace(testfiles.Read(s.t, s.dir)[name+".pub"])
}

func (s *openSSH) newKey(name string, args ...string) {
	tool(s.t, "ssh-keygen", append([]string{"-q", "-N", "", "-t", "ed25519", "-f", s.dir + "/" + name}, args...)...)
}

func TestWhateverSSHLogsInToSnipeDoes(t *testing.T) {
	u := newSSHUser(t, func(s *openSSH) {
		s.newKey("authority")
		s.newKey("certified")
		s.newKey("stale", "-t", "rsa", "-b", "2048")
		tool(t, "ssh-keygen", "-q", "-s", s.dir+"/authority", "-I", "user", "-n", "root", s.dir+"/certified.pub")
		tool(t, "ssh-keygen", "-q", "-s", s.dir+"/authority", "-I", "host", "-h", s.dir+"/host_ed25519.pub")
		s.settings = fmt.Sprintf("TrustedUserCAKeys %[1]s/authority.pub\nHostCertificate %[1]s/host_ed25519-cert.pub\nMaxAuthTries 2\n", s.dir)
	})
	agent := u.getenv("SSH_AUTH_SOCK")
	crowded := filepath.Join(t.TempDir(), "a")
	_, err := serve(t, nil, need(t, "ssh-agent"), "-D", "-a", crowded)
	must(t, err)
	eventually(func() bool { _, err := os.Stat(crowded); return err == nil })
	tool(t, "env", "SSH_AUTH_SOCK="+crowded, "ssh-add", u.server.dir+"/stale", u.server.dir+"/authority", u.server.dir+"/host_ecdsa")
	key, hostKey := testfiles.Read(t, u.server.dir)["id"], u.server.publicKey("host_ed25519")

	const (
		block   = "  HostName 127.0.0.1\n  Port PORT\n"
		lab     = "Host lab\n" + block
		noAgent = lab + "  IdentityAgent none\n"
		others  = lab + "  UserKnownHostsFile DIR/others\n"
	)
	u.configure("lab: {provider: host, hosts: [lab]}")
	for name, files := range map[string]tree{
		"an Include with a comment":        {"config": "Include DIR/more # the lab", "more": lab},
		"an Include in quotes":             {"config": `Include "DIR/my hosts"`, "my hosts": lab},
		"Match exec in an included file":   {"config": "Include DIR/more", "more": "Match originalhost lab exec true\n" + block},
		"a tab and quotes in a Host line":  {"config": "Host other\t\"lab\"\n" + block},
		"Match on a HostName":              {"config": "Host lab\n  HostName 127.0.0.1\nMatch host nowhere,127.0.0.1\n  Port PORT"},
		"capitals in HostName":             {"config": "Host lab\n  HostName LocalHost\n  AddressFamily inet\n" + others, "others": "[localhost]:PORT " + hostKey},
		"ProxyCommand":                     {"config": lab + "  ProxyCommand ssh -W %h:%p gpu0"},
		"ProxyCommand none above a jump":   {"config": lab + "  ProxyCommand none\nHost *\n  ProxyJump 127.0.0.1:1"},
		"a host certificate":               {"config": others, "others": "@cert-authority * " + u.server.publicKey("authority")},
		"a stale line before the right":    {"config": others, "others": "[127.0.0.1]:PORT " + u.server.publicKey("stale") + "\n[127.0.0.1]:PORT " + hostKey},
		"a known host without its port":    {"config": others, "others": "127.0.0.1 " + hostKey},
		"a user certificate":               {"config": noAgent + "  IdentityFile KEYS/certified"},
		"a variable and quotes in a path":  {"config": noAgent + `  IdentityFile "${HOME}/.ssh/my key"`, "my key": key},
		"IdentityAgent":                    {"config": lab + "  IdentityAgent " + agent},
		"IdentitiesOnly among many keys":   {"config": lab + "  IdentitiesOnly yes\n  IdentityFile KEYS/id\n  IdentityAgent " + crowded},
		"settings for the user's sessions": {"config": lab + "  RemoteCommand tmux attach\n  RequestTTY force\n  LocalForward PORT 127.0.0.1:1\n  ExitOnForwardFailure yes"},
		"settings for a tunnel":            {"config": lab + "  SessionType none\n  StdinNull yes\n  ForkAfterAuthentication yes"},
		"the user's own shared connection": {"config": lab + "  ControlMaster auto\n  ControlPath " + filepath.Dir(agent) + "/s"},
	} {
		t.Run(name, func(t *testing.T) {
			own, u := *u.user, u
			own.TB, u.user = t, &own
			if strings.Contains(files["config"], "IdentityAgent") {
				own.env = append(slices.Clone(own.env), "SSH_AUTH_SOCK=")
			}
			must(t, os.RemoveAll(fmt.Sprint(u.getenv("TMPDIR"), "/snipe-ssh-", os.Getuid()))) // so that each case logs in
			u.set(files)
			before := u.server.logged("Accepted")
			u.unattended(0).says("Stand-in RTX 4090")
			if !eventually(func() bool { return u.server.logged("Accepted") > before }) {
				t.Error("there was no login")
			}
		})
	}
}

func TestAFailedLoginNamesItsCause(t *testing.T) {
	u := newSSHUser(t, func(*openSSH) {})
	u.set(tree{"config": "Prot 22"})
	u.unattended(125).says("cannot use its configuration", "line 1")
	u.set(tree{"config": "IdentityAgent none"})
	u.unattended(125).says("refused the login of root")
	u.set(tree{"config": "Port 1"})
	u.unattended(125).says("Connection refused")

	u.set(tree{"known_hosts": ""})
	u.configure(fmt.Sprintf("lab: {provider: host, hosts: ['root@127.0.0.1:%d'], password: %q}", u.port, u.server.password))
	u.unattended(125).says("not in known_hosts", fmt.Sprintf("ssh -p %d root@127.0.0.1", u.port))
	u.set(tree{"known_hosts": "[127.0.0.1]:PORT " + u.server.publicKey("id")})
	u.unattended(125).says("another key", "known_hosts:1")
	if u.server.logged("password") > 0 {
		t.Errorf("a password was sent:\n%s", u.server.log)
	}

	u.env = append(u.env, "PATH="+t.TempDir())
	u.unattended(125).says("Install OpenSSH's client")
}

func TestOneLoginServesManyCommands(t *testing.T) {
	u := newSSHUser(t, func(*openSSH) {})
	u.set(tree{"config": "IdentityAgent none"})
	u.configure("lab: {provider: host, hosts: [gpu0], ssh_key: " + u.server.dir + "/id}")
	u.unattended(0)
	u.snipe(0, "--on", "lab", "--settle", "0", "--", "echo one").prints("one\n")
	u.snipe(7, "ssh", "--", "echo two; exit 7").says("two")
	if logins := u.server.logged("Accepted"); logins != 1 {
		t.Errorf("%d logins", logins)
	}
}

// withPAM has the server ask only through keyboard-interactive, for the password and then whatever those modules want.
func withPAM(modules ...string) func(*openSSH) {
	return func(s *openSSH) {
		s.settings = "UsePAM yes\nAuthenticationMethods keyboard-interactive\n"
		s.pam = "account required pam_permit.so\nsession required pam_permit.so\nauth requisite pam_unix.so nodelay\n"
		for _, module := range modules {
			built := filepath.Join(s.dir, module+".so")
			tool(s.t, "gcc", "-shared", "-fPIC", "-o", built, "testdata/"+module+".c")
			s.pam += "auth requisite " + built + "\n"
		}
	}
}

func (u sshUser) configurePassword(password string) {
	u.configure(fmt.Sprintf("lab: {provider: host, hosts: [gpu0], password: %q}", password))
}

func TestAConfiguredPassword(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*openSSH){
		"password":             func(s *openSSH) { s.settings = "AuthenticationMethods password\n" },
		"keyboard-interactive": withPAM(),
	} {
		t.Run(name, func(t *testing.T) {
			u := newSSHUser(t, prepare)
			u.set(tree{"config": "BatchMode yes"})
			u.configurePassword("wrong")
			u.unattended(125).says("refused the login")
			failures := func() int { return u.server.logged("Failed password") + u.server.logged("PAM: Authentication failure") }
			if !eventually(func() bool { return u.server.logged("[preauth]") > 0 && failures() > 0 }) || failures() > 1 {
				t.Errorf("a wrong password must be tried once:\n%s", u.server.log)
			}
			u.configurePassword(u.server.password)
			u.unattended(0).says("Stand-in RTX 4090")
		})
	}
}

func TestAJumpHostIsNotShownThePassword(t *testing.T) {
	u := newSSHUser(t, func(*openSSH) {})
	u.configurePassword(u.server.password)
	const jump = "Host gpu0\n  ProxyJump jump\n  PubkeyAuthentication no\nHost jump\n  HostName 127.0.0.1\n  Port PORT\n"
	u.set(tree{"config": jump + "  PubkeyAuthentication no"})
	u.unattended(125).says("refused the login")
	if u.server.logged(" password for") > 0 {
		t.Errorf("the jump host got a password:\n%s", u.server.log)
	}
	u.set(tree{"config": jump})
	u.unattended(0).says("Stand-in RTX 4090")
}

func TestASecondFactorIsAskedForOnce(t *testing.T) {
	u := newSSHUser(t, withPAM("pam_code"))
	u.configurePassword(u.server.password)
	u.unattended(125).says("Verification code:", "nobody has answered")

	p, answer := u.attended("gpus", "--on", "lab")
	answer("Verification code:", "\x03")
	p.exits(-1)

	p, answer = u.attended("--on", "lab", "--settle", "0", "--", "echo trained")
	answer("Verification code:", "246810\r")
	p.await("trained\r\n")
	if strings.Contains(p.exits(0).stdout.String(), "246810") {
		t.Errorf("the code was shown:\n%s", &p.stdout)
	}
	u.unattended(0).says("Stand-in RTX 4090")
}

func TestATypedPasswordOutlastsABrokenConnection(t *testing.T) {
	u := newSSHUser(t, withPAM())
	u.set(tree{"known_hosts": ""})
	p, answer := u.attended("--on", "lab", "--settle", "0", "--", "echo begun; until [ -e cut ]; do sleep 0.1; done; echo trained")
	answer("continue connecting", "yes\r")
	answer("Password:", u.server.password+"\r")
	p.await("begun\r\n")
	sockets, err := filepath.Glob(u.getenv("TMPDIR") + "/snipe-ssh-*/*")
	if err != nil || len(sockets) != 1 {
		t.Fatal(sockets, err)
	}
	tool(t, u.home+"/bin/ssh", "-S", sockets[0], "-O", "exit", "gpu0")
	tree{"gpu0/cut": ""}.Write(t, u.server.dir)
	p.await("trained\r\n")
	if asked := strings.Count(p.exits(0).stdout.String(), "Password:"); asked != 1 || u.server.logged("Accepted") < 2 {
		t.Errorf("asked %d times, for %d logins:\n%s", asked, u.server.logged("Accepted"), &p.stdout)
	}
}

func (u *user) getenv(name string) (value string) {
	for _, entry := range u.env {
		if rest, found := strings.CutPrefix(entry, name+"="); found {
			value = rest
		}
	}
	return value
}
