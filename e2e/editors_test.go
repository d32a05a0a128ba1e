//go:build unix

package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// editorUser rents real SSH servers on a market that gives out only passwords, and has the system's ssh.
type editorUser struct {
	*user
	machines *openSSH
	home     string
}

// carelessConfig has a host of the user's own, and settings for all hosts that must not apply to a stranger's machine.
const carelessConfig = "User nobody\nHost work gpu?\n  HostName 127.0.0.1\nHost *\n  ForwardAgent yes\n  StrictHostKeyChecking no\n  UserKnownHostsFile ~/known\n  ControlPath /nonexistent/%C\n"

func newEditorUser(t *testing.T) editorUser {
	t.Helper()
	t.Parallel()
	machines := newOpenSSH(t, standInNVML(t))
	machines.banner = ""
	u := editorUser{user: realUser(t, machines), machines: machines}
	u.home = filepath.Dir(u.dir)
	state := u.home + "/Application Support" // as on macOS
	must(t, os.Rename(u.home+"/state", state))
	// ssh finds its files by the system's record of the user, and not by HOME. scp does not look for it on the PATH.
	tree{
		".ssh/config": u.ownConfig(),
		"bin/ssh":     "#!/bin/sh\nexec " + shell.Quote(need(t, "ssh"), "-F", u.home+"/.ssh/config") + ` "$@"`,
		"bin/scp":     "#!/bin/sh\nexec " + shell.Quote(need(t, "scp"), "-S", u.home+"/bin/ssh") + ` "$@"`,
		"bin/code":    "#!/bin/sh\necho \"$@\" >~/edited",
	}.Write(t, u.home)
	u.env = append(u.env, "SNIPE_HOME="+state, "PATH="+u.home+"/bin:"+os.Getenv("PATH"))
	return u
}

func (u editorUser) ownConfig() string { return strings.ReplaceAll(carelessConfig, "~", u.home) }

// sh runs a line as the user would type it, but as an editor does without snipe's variables or a terminal.
func (u *user) sh(want int, line string) *process {
	u.Helper()
	typing := *u
	typing.program, typing.env = []string{"sh", "-c"}, slices.Concat(u.env, []string{"SNIPE_HOME=", "SNIPE_CONFIG="})
	p := typing.command(line)
	p.SysProcAttr = proc.NewSession()
	must(u, p.Start())
	return p.exits(want)
}

func (u *user) wantFile(path, want string) {
	u.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		u.Errorf("%s has %q, want %q: %v", path, got, want, err)
	}
}

// devDir is the job's folder on the machine dev.
func (u *user) devDir() string {
	u.Helper()
	lines := strings.Split(strings.TrimSpace(u.snipe(0, "ssh", "dev", "--", "pwd").stdout.String()), "\n")
	return lines[len(lines)-1]
}

var printedLine = regexp.MustCompile(`ssh -p .*`)

func TestSSHAndItsKinWorkAcrossPowerCycles(t *testing.T) {
	need(t, "rsync")
	u := newEditorUser(t)
	tree{"train.py": "one"}.Write(t, u.dir)
	line := printedLine.FindString(u.snipe(0, "up", "dev", "--type", "4090", "--workdir", ".").stderr.String())
	strictly := strings.Replace(line, "ssh", "ssh -F /dev/null -o BatchMode=yes -o StrictHostKeyChecking=yes", 1)
	u.sh(0, strictly+" echo in").prints("in\n")
	dir := u.devDir()

	u.snipe(2, "code", "dev").says("snipe ssh-config --install")
	u.snipe(0, "ssh-config", "--install").says("config.snipe-backup-1")
	u.wantFile(u.home+"/.ssh/config.snipe-backup-1", u.ownConfig())
	u.sh(0, "ssh -G dev").says("user root", "stricthostkeychecking true", "forwardagent no")
	u.sh(0, "ssh -G work").says("user nobody", "forwardagent yes")
	u.sh(0, "scp train.py dev:by-scp && rsync train.py dev:by-rsync && ssh dev cat by-scp by-rsync").prints("oneone")
	u.snipe(0, "code", "dev")
	u.wantFile(u.home+"/edited", "--folder-uri vscode-remote://ssh-remote+dev"+dir+"\n")

	u.snipe(0, "down", "dev")
	u.sh(255, "ssh dev true").says("Machine dev is off", "snipe up dev")
	u.snipe(125, "code", "dev").says("is off")
	u.wantNoBill()
	if again := printedLine.FindString(u.snipe(0, "up", "dev").stderr.String()); again == line {
		t.Fatal("the port has not changed")
	}
	// A market may write authorized_keys anew, and an editor lacks the variable that has the token.
	keys := filepath.Join(u.machines.dir, u.Market.Instances()[1].ID, ".ssh/authorized_keys")
	must(t, os.WriteFile(keys, []byte("# no end of line"), 0o600))
	must(t, os.Rename(u.Config, u.Config+".away"))
	u.sh(0, "ssh dev cat by-scp; ssh dev grep -c snipe .ssh/authorized_keys").prints("one1\n")
	must(t, os.Rename(u.Config+".away", u.Config))

	// sshd reads its keys anew for each connection.
	for _, kind := range []string{"ecdsa", "ed25519"} {
		key := u.machines.dir + "/host_" + kind
		must(t, os.Rename(key, key+".old"))
		tool(t, "ssh-keygen", "-q", "-N", "", "-t", kind, "-f", key)
	}
	logins := u.machines.logged("Accepted")
	u.sh(255, "ssh dev true").says("key")
	u.sh(255, strings.Replace(strictly, strings.Fields(line)[2], u.sshPort(), 1)+" true").says("HOST IDENTIFICATION HAS CHANGED")
	if u.machines.logged("Accepted") > logins {
		t.Error("a machine with another key was logged in to")
	}

	u.snipe(0, "down", "dev", "--release", "--force")
	u.sh(0, "ssh -G dev").says("user nobody")
	u.snipe(0, "ssh-config", "--uninstall").says("no longer includes")
	u.wantFile(u.home+"/.ssh/config", u.ownConfig())
}

// sshPort is the port in the line that `snipe status` has.
func (u *user) sshPort() string {
	return strings.Fields(printedLine.FindString(u.snipe(0, "status", "dev", "--json").stdout.String()))[2]
}

func TestANameThatSSHKnowsIsRefusedAndAnUnknownOneListsTheMachines(t *testing.T) {
	u := newEditorUser(t)
	tree{"known": "visited " + u.machines.publicKey("host_ed25519") + "\n"}.Write(t, u.home)
	tool(t, "ssh-keygen", "-H", "-f", u.home+"/known")
	for _, name := range []string{"work", "gpu7", "visited", "localhost"} {
		u.snipe(2, "up", name, "--type", "4090").says("already knows a host")
	}
	u.wantNoBill()
	u.snipe(0, "ssh-config", "--install")
	u.snipe(0, "up", "dev", "--type", "4090")
	u.sh(0, "ssh dev echo in").prints("in\n")
	u.snipe(0, "up", "dev")
	for _, line := range []string{"ssh deb", "code deb", "open deb jupyter", "cp deb:a .", "ssh-proxy deb"} {
		u.snipe(2, strings.Fields(line)...).says(`no machine "deb"`, "dev")
	}
	u.snipe(2, "open", "dev", "jupiter").says("jupyter, tensorboard")
	u.snipe(2, "open", "dev", "jupyter").says("pip install jupyterlab")
	u.snipe(2, "ssh", "dev", "-L", "0.0.0.0:8000:localhost:80").says("this computer only")
	u.snipe(2, "cp", "a", "b").says("NAME:PATH")
}

func TestWindowsSSHLogsInThroughWSL(t *testing.T) {
	need(t, "iconv")
	u := newEditorUser(t)
	profile := u.home + "/c/Users/张 三"
	// Windows' ssh is the system's, with its own configuration and home folder.
	tree{
		"bin/cmd.exe": "#!/bin/sh\n" + `[ "$1" = /u ] && printf 'C:\\Users\\张 三\r\n' | iconv -f UTF-8 -t UTF-16LE`,
		"bin/wslpath": "#!/bin/sh\n" + `printf '%s\n' "$HOME/c${2#C:}" | tr '\\' /`,
		"bin/wsl.exe": "#!/bin/sh\n" + `[ "$1 $2 $3 $5" = "-d Ubuntu -u --exec" ] && shift 5 && exec env -i HOME="$HOME" "$@"`,
		"bin/ssh.exe": "#!/bin/sh\ncd " + shell.Quote(profile) + ` && cat .ssh/snipe-Ubuntu/ssh_config .ssh/config 2>/dev/null | sed "/^Include/d; s|~/\(.*\)|\"$PWD/\1\"|" >flat && exec ssh -F flat "$@"`,
	}.Write(t, u.home)
	tree{".ssh/config": "Host desk\r\n  Port 2\r\n"}.Write(t, profile)
	u.env = append(u.env, "WSL_DISTRO_NAME=Ubuntu")

	u.snipe(2, "up", "desk", "--type", "4090").says("already knows a host")
	u.snipe(0, "ssh-config", "--install")
	if config := testfiles.Read(t, profile)[".ssh/config"]; !strings.HasSuffix(config, "\r\nInclude ~/.ssh/snipe-Ubuntu/ssh_config\r\nHost desk\r\n  Port 2\r\n") {
		t.Errorf("Windows has %q", config)
	}
	u.snipe(0, "up", "dev", "--type", "4090")
	u.sh(0, "ssh.exe dev echo windows; ssh dev echo linux").prints("windows\nlinux\n")
	u.snipe(0, "ssh-config", "--uninstall")
	if _, err := os.Stat(profile + "/.ssh/snipe-Ubuntu"); err == nil {
		t.Error("the key's copy is still there")
	}
}

func TestALabServerGetsItsMachinesName(t *testing.T) {
	u := newSSHUser(t, func(s *openSSH) { s.banner, s.settings = "", "AllowTcpForwarding no\n" })
	u.set(tree{"config": "Host gpu0\n  IdentityAgent none\n  IdentityFile \"DIR/my key\"", "my key": testfiles.Read(t, u.server.dir)["id"]})
	u.env = append(u.env, "SSH_AUTH_SOCK=")
	u.snipe(2, "up", "gpu0", "--on", "lab").says("already knows a host")
	u.snipe(0, "ssh-config", "--install")
	u.snipe(0, "up", "dev", "--on", "lab", "--settle", "0")
	u.sh(0, "ssh dev echo in").prints("in\n")
	if _, err := os.Stat(u.server.dir + "/gpu0/.ssh/authorized_keys"); err == nil {
		t.Error("a key was added to the user's own account")
	}

	tree{"a": "sent"}.Write(t, u.dir)
	u.snipe(0, "cp", "a", "dev:b")
	port := fmt.Sprint(freePort(t))
	p := u.start("ssh", "dev", "-L", port+":127.0.0.1:"+echoServer(t), "--", "cat b; until [ -e done ]; do sleep 0.1; done")
	p.await("sent")
	wantEcho(t, "127.0.0.1:"+port)
	tree{"done": ""}.Write(t, u.devDir())
	p.exits(0)
}

func TestCopyingBothWays(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(0, "up", "dev", "--type", "4090")
	dir := u.devDir()
	tree{"a.txt": "a", "b c.txt": "b", "set/x": "x", "set/deep/y": "y", "set/.env": "KEY=1"}.Write(t, u.dir)

	u.snipe(0, "cp", "a.txt", "dev:renamed").says("Copied a.txt to " + dir + "/renamed")
	u.snipe(0, "cp", "a.txt", "b c.txt", "dev:new")
	u.snipe(0, "cp", "set", "dev:").says("hold keys or passwords", ".env")
	u.snipe(0, "cp", "set/.", "dev:new")
	u.snipe(0, "cp", "set/.env", "dev:named/")
	want := tree{"renamed": "a", "new/a.txt": "a", "new/b c.txt": "b", "new/x": "x", "new/deep/y": "y", "set/x": "x", "set/deep/y": "y", "named/.env": "KEY=1"}
	u.snipe(0, "cp", "dev:", "back")
	if got := testfiles.Read(t, u.dir+"/back"); !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}

	u.snipe(0, "cp", "dev:set/deep/y", "a.txt").says(".snipe-replaced-")
	u.wantFile(u.dir+"/a.txt", "y")
	old, _ := filepath.Glob(u.dir + "/.snipe-replaced-*/a.txt")
	u.wantFile(strings.Join(old, ""), "a")
	u.snipe(125, "cp", "dev:typo", ".").says("dev:typo was not copied", "no such file")
	u.snipe(125, "cp", "typo", "dev:").says("typo was not copied", "no such file")
	u.snipe(125, "cp", u.Config, "dev:").says("was not copied")
}
