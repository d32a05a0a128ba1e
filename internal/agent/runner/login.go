package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gpu-snipe/snipe/internal/agent/conda"
	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/agent/profile"
	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// shellDir is in the attempt's folder.
const shellDir = "shell"

// login gives a job what its user would have after logging in.
type login struct{ *attempt }

// openShell logs in for the job.
func (l *login) openShell(ctx context.Context) (jobshell.Shell, error) {
	if l.LogIn == nil {
		return jobshell.Shell{}, nil
	}
	s := jobshell.Shell{Dir: l.folder.Path(shellDir)}
	err := errors.Join(os.RemoveAll(s.Dir), os.Mkdir(s.Dir, 0o700))
	if err != nil {
		return jobshell.Shell{}, err
	}
	s.Login = l.read(ctx, s.Dir)
	s.Env = s.Login.Env.Entries()

	// The definitions are in a file because they can be larger than a variable may be.
	definitions := filepath.Join(s.Dir, "definitions")
	proxy, _ := l.mainlandWay(s)
	s.Profile = fmt.Sprintf("[ -z \"$BASH\" ] || . %s >/dev/null 2>&1\n", shell.Quote(definitions)) + proxy
	err = errors.Join(l.addConda(&s), os.WriteFile(definitions, []byte(s.Login.Script), 0o600))
	if err != nil {
		s.Close()
		return jobshell.Shell{}, err
	}
	return s, nil
}

// read returns the login that the job is to have, and tells the agent's own traffic of its proxy.
func (l *login) read(ctx context.Context, dir string) *profile.Login {
	own := profile.Parse(os.Environ())
	if l.spec.Shared != nil && l.spec.Shared.Inherit {
		// The user is logged in already, and the proxy is the one that snipe itself was started with.
		l.Route.AlwaysUseProxy()
		return &profile.Login{Env: own}
	}
	request := profile.Request{Env: own, Dir: dir}
	if l.spec.Shared == nil {
		request.Image = profile.ReadImage(l.RootDir)
	}
	if l.spec.MarketKeyEnv != "" {
		delete(own, l.spec.MarketKeyEnv) // a guard that a boot script started has the container's own variables
	}
	found := l.LogIn(ctx, request)
	if found.Problem != nil && ctx.Err() == nil {
		l.events.Warn(found.Problem)
	}
	l.Route.AddProxy(found.Env)
	l.Route.AddProxy(profile.Parse(l.spec.Env))
	return found
}

// addConda makes the machine's conda usable in the job, if it has one.
func (l *login) addConda(s *jobshell.Shell) (err error) {
	env := s.Login.Env
	root := conda.Find(env, l.spec.CondaDir, l.RootDir)
	inContainer := l.spec.Shared != nil && l.spec.Shared.Container != ""
	if inContainer || root == "" && env["MAMBA_EXE"] == "" {
		return nil
	}
	// A rented machine's software is in its conda, unless the profile has chosen an environment.
	putFirst := "export PATH=" + shell.Quote(filepath.Join(root, "bin")) + `:"$PATH"` + "\n"
	chosen := env["CONDA_PREFIX"] != "" || env["VIRTUAL_ENV"] != ""
	switch {
	case root == "" || l.spec.Shared != nil || chosen:
	case root == l.spec.CondaDir:
		s.Profile += putFirst
	default:
		s.Profile += "command -v python >/dev/null || " + putFirst
	}
	hook := conda.Hook{Root: root, Previous: env["BASH_ENV"], Refusal: msg.CondaNeedsBash.With().In(l.spec.Lang)}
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
