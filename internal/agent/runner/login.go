package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpu-snipe/snipe/internal/agent/conda"
	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/agent/profile"
	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// shellDir is in the attempt's folder.
const shellDir = "shell"

// openShell logs in for the job.
func (a *agent) openShell(ctx context.Context) (jobshell.Shell, error) {
	if a.LogIn == nil {
		return jobshell.Shell{}, nil
	}
	s := jobshell.Shell{Dir: a.folder.Path(shellDir)}
	err := errors.Join(os.RemoveAll(s.Dir), os.Mkdir(s.Dir, 0o700))
	if err != nil {
		return jobshell.Shell{}, err
	}
	s.Login = a.loginIn(ctx, s.Dir)
	s.Env = s.Login.Env.Entries()

	// The definitions are in a file because they can be larger than a variable may be.
	definitions := filepath.Join(s.Dir, "definitions")
	s.Profile = fmt.Sprintf("[ -z \"$BASH\" ] || . %s >/dev/null 2>&1\n", shell.Quote(definitions))
	err = errors.Join(a.addConda(&s), os.WriteFile(definitions, []byte(s.Login.Script), 0o600))
	if err != nil {
		s.Close()
	}
	return s, err
}

// loginIn returns the login that the job is to have, and tells the agent's own traffic of its proxy.
func (a *agent) loginIn(ctx context.Context, dir string) *profile.Login {
	own := profile.Parse(os.Environ())
	if a.spec.Shared != nil && a.spec.Shared.Inherit {
		// The user is logged in already, and the proxy is the one that snipe itself was started with.
		a.Route.AlwaysUseProxy()
		return &profile.Login{Env: own}
	}
	request := profile.Request{Env: own, Dir: dir}
	if a.spec.Shared == nil {
		first, _ := os.ReadFile(filepath.Join(a.RootDir, "/proc/1/environ")) // a virtual machine's may be root's alone
		request.Image = profile.Image(profile.Parse(strings.Split(string(first), "\x00")))
	}
	if a.spec.MarketKeyEnv != "" {
		delete(own, a.spec.MarketKeyEnv) // a guard that a boot script started has the container's own variables
	}
	login := a.LogIn(ctx, request)
	if login.Problem != nil && ctx.Err() == nil {
		a.events.Warn(login.Problem)
	}
	a.Route.AddProxy(login.Env)
	a.Route.AddProxy(profile.Parse(a.spec.Env))
	return login
}

// addConda makes the machine's conda usable in the job, if it has one.
func (a *agent) addConda(s *jobshell.Shell) (err error) {
	env := s.Login.Env
	root := conda.Find(env, a.spec.CondaDir, a.RootDir)
	inContainer := a.spec.Shared != nil && a.spec.Shared.Container != ""
	if inContainer || root == "" && env["MAMBA_EXE"] == "" {
		return nil
	}
	// A rented machine's software is in its conda, unless the profile has chosen an environment.
	putFirst := "export PATH=" + shell.Quote(filepath.Join(root, "bin")) + `:"$PATH"` + "\n"
	switch {
	case root == "" || a.spec.Shared != nil || env["CONDA_PREFIX"] != "" || env["VIRTUAL_ENV"] != "":
	case root == a.spec.CondaDir:
		s.Profile += putFirst
	default:
		s.Profile += "command -v python >/dev/null || " + putFirst
	}
	hook := conda.Hook{Root: root, Previous: env["BASH_ENV"], Refusal: msg.CondaNeedsBash.With().In(a.spec.Lang)}
	s.Conda, err = hook.Install(s.Dir)
	return err
}

// cacheVariables move the downloads of common tools off the small system disk.
// A cache that the owner already has in its usual place stays in use.
func cacheVariables(home, cacheDir string) []string {
	if cacheDir == "" {
		return nil
	}
	variables := []string{"XDG_CACHE_HOME=" + cacheDir}
	for _, cache := range [][2]string{
		{"HF_HOME", "huggingface"}, {"TORCH_HOME", "torch"}, {"MODELSCOPE_CACHE", "modelscope"}, {"PIP_CACHE_DIR", "pip"},
	} {
		dir := filepath.Join(cacheDir, cache[1])
		if usual := filepath.Join(home, ".cache", cache[1]); hasEntries(usual) {
			dir = usual
		}
		variables = append(variables, cache[0]+"="+dir)
	}
	return variables
}

func hasEntries(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return len(entries) > 0
}
