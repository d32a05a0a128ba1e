//go:build unix

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// interactiveOnly begins Ubuntu's .bashrc.
const interactiveOnly = "case $- in *i*) ;; *) return;; esac\n"

// keptBox starts the account's own instance and returns its home folder, for a test to change.
func (u *user) keptBox() string {
	u.snipe(0, "--instance", "my-box", "--then", "keep")
	return u.myBox()
}

func onBox(args ...string) []string {
	return append([]string{"--instance", "my-box", "--hold", "0"}, args...)
}

func TestTheJobHasWhatAnInteractiveLoginSetsUp(t *testing.T) {
	u := sandboxUser(t)
	home := u.keptBox()
	tree{".bashrc": interactiveOnly + `
echo 'Welcome to the lab'
read -r -p 'Press Enter' answer
[ -n "$TMUX" ] || exec tmux
export HF_ENDPOINT=https://mirror.test HF_HOME=/data/hf LINES_OF='a
b' KEY=from-profile
DATA=/data/sets
module() { export LOADED="$2"; }
cd() { builtin cd "$@" && echo 'changed folder'; }
alias greet='echo hello' rm='rm -i'
ulimit -S -n 777; umask 027
. ~/miniconda3/etc/profile.d/conda.sh; conda activate torch
sleep 600 & export DAEMON=$!
`}.Write(t, home)
	u.snipe(0, onBox("--env", "KEY=from-flag", "--setup", "module load cuda", "--", `
		echo $HF_ENDPOINT $HF_HOME $LINES_OF $KEY $DATA $LOADED $CUDA_VERSION ${TMUX-no}${STY-no} $(ulimit -n) $(umask)
		command -v python; kill -0 $DAEMON && greet; touch x; rm x; [ ! -e x ]`)...).says("Job finished").
		prints("https://mirror.test /data/hf a b from-flag /data/sets cuda 12.8.0 nono 777 0027\n" + home + "/miniconda3/envs/torch/bin/python\nhello\n")
	u.snipe(0, onBox("--", "A=1 2", "B=x", "sh", "-c", `echo "$A $B"`)...).prints("1 2 x\n")
	u.snipe(0, onBox("--", "greet", "you")...).prints("hello you\n")

	tree{".bashrc": "export EARLY=1\n" + interactiveOnly + "exit\n"}.Write(t, home)
	u.snipe(0, onBox("--", "echo $EARLY")...).says("may lack", "end the shell").prints("1\n")
}

func TestTheJobHasTheImagesVariablesButNotTheMarketsKey(t *testing.T) {
	u := vastUser(t)
	p := u.snipe(0, "--type", "4090", "--", `echo $CUDA_VERSION ${CONTAINER_API_KEY-none} ${CONTAINER_ID:+id}; bash -c 'conda activate torch; command -v python'`)
	p.prints("12.8.0 none id\n" + u.Machines.Home(u.Vast.Instances()[0].ID) + "/miniconda3/envs/torch/bin/python\n")
}

// activations are the ways in which scripts activate the environment ENV of the conda in ROOT.
var activations = map[string]string{
	"plain":   "conda activate ENV",
	"strict":  "set -euo pipefail; conda activate ENV",
	"sourced": ". ROOT/etc/profile.d/conda.sh; conda activate ENV",
	"which":   `. "$(dirname "$(dirname "$(which conda)")")/etc/profile.d/conda.sh"; conda activate ENV`,
	"old":     "source activate ENV",
}

// checkActivation runs each script in a job, first with an environment that exists and then with one that does not.
func checkActivation(u *user, dir, root string, scripts map[string]string, args ...string) {
	u.Helper()
	var line, want string
	for name, script := range scripts {
		script = strings.NewReplacer("ROOT", shell.Quote(root), "ENV", `"$1"`).Replace(script)
		tree{name + ".sh": script + "\ncommand -v python\n"}.Write(u, dir)
		// A script that sh calls has inherited no function.
		line += fmt.Sprintf("echo %[1]s; sh -c 'bash %[1]s.sh torch'; bash %[1]s.sh typo 2>/dev/null || echo failed\n", name)
		want += name + "\n" + root + "/envs/torch/bin/python\nfailed\n"
	}
	line += `bash -c 'conda activate typo 2>/dev/null || echo handled'`
	u.snipe(0, append(args, "--", line)...).prints(want + "handled\n")
}

func TestCondaActivatesInScriptsOrFailsThem(t *testing.T) {
	u := sandboxUser(t)
	home := u.keptBox()
	checkActivation(u, home+"/autodl-tmp", home+"/miniconda3", activations, onBox()...)
	tree{"venv/python": "#!/bin/sh\n"}.Write(t, home)
	u.snipe(0, onBox("--env", "PATH="+home+"/venv:/usr/bin:/bin", "--", "command -v python")...).prints(home + "/venv/python\n")

	tree{"train.sh": "#!/bin/dash\nconda activate torch\necho wrong python\n"}.Write(t, home+"/autodl-tmp")
	need(t, "dash")
	p := u.snipe(143, onBox("--", "./train.sh")...).says("Run the script with bash")
	if strings.Contains(p.stdout.String(), "wrong python") {
		t.Error("the script went on")
	}

	// The machine's home folder is its root folder too.
	must(t, os.RemoveAll(home+"/miniconda3"))
	for _, root := range []string{home + "/usr/local/miniconda3", home + "/opt/conda"} {
		tree(sandbox.CondaFiles(root)).Write(t, root)
		checkActivation(u, home+"/autodl-tmp", root, map[string]string{"plain": activations["plain"]}, onBox()...)
	}
}

func TestARealConda(t *testing.T) {
	root := os.Getenv("SNIPE_TEST_CONDA")
	if root == "" {
		lacking(t, "set SNIPE_TEST_CONDA to the folder of a conda installation")
	}
	u, _ := labUser(t, 0)
	// The environment is the test's own, and the links make its folder look like the installation.
	own := t.TempDir()
	tree{"etc": "-> " + root + "/etc", "envs/torch/conda-meta/history": "", "envs/torch/bin/python": "#!/bin/sh\n"}.Write(t, own)
	u.env = append(u.env, "CONDA_EXE="+root+"/bin/conda", "CONDA_ENVS_PATH="+own+"/envs")
	scripts := maps.Clone(activations)
	scripts["hook"] = `eval "$(conda shell.bash hook)"; conda activate ENV`
	checkActivation(u, u.dir, own, scripts, local()...)
}

func TestOtherLoginShellsOverOpenSSH(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, login, needs string
		files              tree
	}{
		{"tcsh", "tcsh", "tcsh", tree{
			".cshrc": "echo banner\nif (! $?prompt) exit\nsetenv FIRST one\n", ".login": "setenv MODULESHOME ~/modules\n",
			"modules/init/bash": "module() { export SECOND=$2; }\n",
		}},
		{"fish", "fish", "fish", tree{
			".config/fish/config.fish":                      "echo banner\nstatus is-interactive; and set -gx FIRST one\nstatus is-login; and set -gx SECOND two\n",
			".local/share/fish/generated_completions/.keep": "", // or it would index the manual
		}},
		{"zsh", "zsh", "zsh", tree{".zshrc": "first() {\n export FIRST=one\n}\nalias second='export SECOND=two'\nodd() { print ${(U)1} *(.) }\n"}},
		{"a profile that ends in exec", "bash", "zsh", tree{".profile": "export FIRST=one\n[ -t 1 ] && exec zsh -l\n", ".zshrc": "export SECOND=two\n"}},
		{"a .bashrc that ends in exec", "bash", "zsh", tree{".profile": ". ~/.bashrc\n", ".bashrc": "export FIRST=one\nexec zsh\n", ".zshrc": "export SECOND=two\n"}},
		{"an interactive .bashrc that starts fish", "bash", "fish", tree{
			".profile": ". ~/.bashrc\n", ".bashrc": interactiveOnly + "export FIRST=one\nfish; exit\n",
			".config/fish/config.fish": "set -gx SECOND two\n", ".local/share/fish/generated_completions/.keep": "",
		}},
		{"a .bashrc that asks", "bash", "bash", tree{".profile": ". ~/.bashrc\n", ".bashrc": "read -r answer\nexport FIRST=one SECOND=two\n"}},
		{"a profile that ends in screen", "bash", "screen", tree{".profile": "exec screen -RR\n", ".bashrc": interactiveOnly + "export FIRST=one SECOND=two\n"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			need(t, c.needs)
			u := loginUser(t, need(t, c.login), c.files)
			tree{"it's a file!": "sent\n"}.Write(t, u.dir)
			// These call what the rows for zsh and tcsh define.
			const setup = `if type first >/dev/null 2>&1; then first; eval second; fi; [ -z "$MODULESHOME" ] || module load two`
			u.snipe(0, "--on", "lab", "--settle", "0", "--workdir", ".", "--remote-dir", `it's\\here!`, "--setup", setup, "--",
				`echo $FIRST $SECOND; cat it*`).prints("one two\nsent\n")
			if c.login != "bash" {
				u.snipe(0, "ssh", "--", "cat it*").says("sent")
			}
		})
	}
}

func TestALoginThatRunsNoCommandsIsNamedAsTheCause(t *testing.T) {
	t.Parallel()
	u := loginUser(t, "/bin/bash", tree{".bashrc": "echo 'not a terminal' >&2; exit 0\n"})
	u.snipe(125, "--on", "lab", "--", "true").says("start-up files do not let SSH commands run", "not a terminal")
}

// loginUser has the account lab on a real SSH server, with that login shell and those files in the home folder.
func loginUser(t *testing.T, loginShell string, files tree) *user {
	t.Helper()
	u, machines := newUser(t), newOpenSSH(t, standInNVML(t))
	machines.shell = loginShell
	u.labServers(machines, 1, "")
	u.configure("lab: {provider: host, hosts: [gpu0]}")
	files.Write(t, filepath.Join(machines.dir, "gpu0"))
	return u
}

func TestAJobOnACardThatItWasNotGivenIsTold(t *testing.T) {
	needLinux(t)
	t.Parallel()
	const told = "but points itself at GPU 0"
	for name, command := range map[string][]string{
		"in the command": {"--", "CUDA_VISIBLE_DEVICES=0", "./train", "model"},
		"in --env":       {"--env", "CUDA_VISIBLE_DEVICES=1,0", "--", "./train", "model"},
		"in its script":  {"--", "cd .; export CUDA_VISIBLE_DEVICES=0; ./train model"},
		"in its program": {"--", `echo "GPU-0, $$, 900" >"$APPS"; exec ./train model`},
	} {
		t.Run(name, func(t *testing.T) {
			u, c := labUser(t, 20000, 0)
			u.env = append(u.env, "APPS="+c.dir+"/apps")
			tree{"train": trainer}.Write(t, u.dir)
			p := u.start(local(command...)...)
			p.await(told)
			tree{"finish": ""}.Write(t, u.dir)
			p.exits(0).says("given GPU 1")
		})
	}
	t.Run("and so is the chat", func(t *testing.T) {
		u, _ := labUser(t, 20000, 0)
		u.withSandbox(sandbox.Options{Market: quickMarket()}).snipe(0, local("--", "CUDA_VISIBLE_DEVICES=0", "sleep", "0.2")...)
		if texts := u.Chat.Texts(); strings.Count(strings.Join(texts, "\n"), told) != 1 {
			t.Errorf("chat: %q", texts)
		}
	})
	t.Run("but not on its own", func(t *testing.T) {
		u, c := labUser(t, 20000, 0)
		tree{"apps": fmt.Sprintf("GPU-0, %d, 20000\n", os.Getpid())}.Write(t, c.dir)
		p := u.snipe(0, local("--", "CUDA_VISIBLE_DEVICES=1 sleep 1.5 & CUDA_VISIBLE_DEVICES=-1 sleep 1.5; wait")...)
		if strings.Contains(p.stderr.String(), "points itself") {
			t.Errorf("a false alarm:\n%s", &p.stderr)
		}
	})
}

// fakeProxy counts its requests, and passes them to the sandbox whichever server they name.
func (u *user) fakeProxy() (address string, requests *atomic.Int32) {
	target, err := url.Parse(u.URL)
	must(u, err)
	requests, forward := &atomic.Int32{}, httputil.NewSingleHostReverseProxy(target)
	forward.Transport = &http.Transport{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		forward.ServeHTTP(w, r)
	}))
	u.Cleanup(server.Close)
	return server.URL, requests
}

func TestAProxyIsForTheJobAndNotForTheStore(t *testing.T) {
	t.Parallel()
	machines := newOpenSSH(t, standInNVML(t))
	market := quickMarket()
	market.Machines = machines
	u := newUser(t).withSandbox(sandbox.Options{Market: market})
	proxy, requests := u.fakeProxy()
	// No proxy is ever used for 127.0.0.1. This address leads to the same place, without that exception.
	u.editConfig(`endpoint: "http://127.0.0.1`, `endpoint: "http://0.0.0.0`)
	machines.bashrc = "export http_proxy=" + proxy + "\n"

	u.snipe(0, "--type", "4090", "--checkpoint", "out", "--store", "cloud", "--", "echo $http_proxy | tee out/state").says("saved").prints(proxy + "\n")
	if requests.Load() > 0 {
		t.Errorf("%d requests went through the job's proxy", requests.Load())
	}
}
