package background

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// These patterns match the result of commandLine. A program that none of them matches is work.
var (
	// viewers are the helpers that show how the work is going.
	viewers = anyOf(
		// Dashboards.
		`tensorboard(\.main)?`, `visdom(\.server)?`, `visualdl`, `(mlflow|aim) (ui|server|up)`, `swanlab watch`,
		// Monitors.
		`watch`, `h?top`, `btop`, `nvtop`, `nvitop`, `gpustat( .*)? (-[a-z]*i\S*|--watch|--interval\S*)`, `dstat`, `nvidia-smi( .*)? (-l(ms)?\d*|--loop\S*|dmon|pmon)`,
		`tail( .*)? (-[a-zA-Z0-9]*[fF]\w*|--follow\S*)`, `less`,
	)
	// helpers never end by themselves and produce no result. What they start is a helper too.
	helpers = anyOf(
		viewers.String()+`.*`, `http\.server`, `sleep inf(inity)?`,
		// Agents, proxies and tunnels.
		`ssh-agent`, `gpg-agent`, `dbus-(daemon|launch)`, `git(-| )credential-cache--daemon`, `ssh( .*)? -[a-zA-Z]*N[a-zA-Z]*`, `ssh: .*\[mux\]`, `autossh`,
		`clash\S*`, `mihomo\S*`, `v2ray`, `xray`, `sing-box`, `ss-?local`, `trojan(-go)?`, `privoxy`, `tinyproxy`, `frpc`, `ngrok`, `cloudflared`, `tailscaled`,
		// Services that a trainer starts for its own use.
		`wandb-core`, `wandb-service\S*`, `wandb service`, `torch_shm_manager`, `nvidia-cuda-mps-\w+`, `Xvfb`, `redis-server`,
		`python\S*( .*)? -c from multiprocessing\.(resource|semaphore)_tracker`, `gitstatusd\S*`,
	)
	// finite are the uses of those programs that do end, and that a script may be waiting for.
	finite = anyOf(`tail .*--pid\S*`, `top( .*)? -[a-z]*n\d*`, `nvitop( .*)? (-1|--once)`, `nvidia-smi [dp]mon( .*)? (-c|--count)\S*`)
	// childless are the helpers that start no other program.
	childless = anyOf(`tail`, `sleep`, `less`, `h?top`, `nvidia-smi`)
	// hosts only serve their children, which are judged for themselves.
	hosts = anyOf(`jupyter[- ](lab|notebook|server)`, `jupyterlab`, `sshd:?`)
	// wrappers only wait, as long as they have a child.
	wrappers = anyOf(`time`, `sudo`, `su`, `flock`, `script`, `xvfb-run`, `(conda|mamba|micromamba|uv|poetry|pixi) run`)
	// filters end with the program that feeds them, if they read from a pipe.
	filters = anyOf(`tee`, `cat`, `e?grep`, `[gm]?awk`, `sed`, `ts`, `cut`, `tr`)
	// probes are what a loop that only watches the machine runs between two sleeps.
	probes = anyOf(`nvidia-smi`, `date`, `free`, `df`, `ps`, `pgrep`, `uptime`)
)

func anyOf(commands ...string) *regexp.Regexp {
	return regexp.MustCompile(`(?s)^(` + strings.Join(commands, "|") + `)( |$)`)
}

var python = regexp.MustCompile(`^[Pp]ython[\d.]*$`)

// program returns a process's arguments from the script or module that its interpreter runs, if it has one.
// Folders are dropped from the first of them.
func program(p proc.Process) []string {
	args := p.Args
	if len(args) == 1 { // it may have set its own title
		args = strings.Fields(args[0])
	}
	if len(args) == 0 {
		return nil
	}
	if python.MatchString(p.Name()) || p.IsShell() {
		at := slices.IndexFunc(args[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") || takesCode.MatchString(arg) }) + 1
		if at > 0 && !strings.HasPrefix(args[at], "-") {
			args = args[at:]
		}
	}
	return append([]string{strings.TrimPrefix(path.Base(args[0]), "-")}, args[1:]...)
}

// takesCode matches an interpreter's option that is followed by code or by a value, instead of a script's name.
var takesCode = regexp.MustCompile(`^-[a-zA-Z]*[cWXo]$`)

func commandLine(p proc.Process) string { return strings.Join(program(p), " ") }

// isHelper reports whether a process is a known helper. A shell script never is, because the user's own may be called watch.
func isHelper(p proc.Process) bool {
	command := commandLine(p)
	return !p.IsShell() && helpers.MatchString(command) && !finite.MatchString(command)
}

// isViewer leaves out `tail -f /dev/null`, which is how one asks for a machine to stay on.
func isViewer(p proc.Process) bool {
	return isHelper(p) && viewers.MatchString(commandLine(p)) && !slices.Contains(p.Args, "/dev/null")
}

// isWorker reports whether a process is one rank of a distributed job, started by torchrun or by
// torch.multiprocessing.spawn. Once its launcher has failed, it waits for the other ranks for ever, often at full load.
func isWorker(p proc.Process) bool {
	return p.Getenv("TORCHELASTIC_RUN_ID") != "" || strings.HasSuffix(p.Command, " --multiprocessing-fork")
}

// Label names a process for the user. It leaves the arguments out, because they may hold secrets.
func Label(p proc.Process) string {
	words := program(p)
	if len(words) == 0 {
		return "?"
	}
	if (python.MatchString(p.Name()) || p.IsShell()) && words[0] != p.Name() {
		return p.Name() + " " + words[0]
	}
	return words[0]
}
