package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/shell"
)

// bashrc begins like Ubuntu's, so that what a user appends to it is read only by an interactive shell.
const bashrc = `case $- in
*i*) ;;
*) return ;;
esac
`

// shutdownProgram hides this computer's own, because a script written for AutoDL often ends with it.
const shutdownProgram = "#!/bin/sh\n" + ShutdownCommand + "\n"

// condaProgram and condaFunction fail where the real ones do: the program cannot activate anything,
// and the function knows only the environments base and torch.
const (
	condaProgram = `#!/bin/sh
[ "$1" != activate ] || { echo "CondaError: Run 'conda init' before 'conda activate'" >&2; exit 1; }
echo "the sandbox's conda can only activate" >&2
exit 1
`
	condaFunction = `export CONDA_EXE=ROOT/bin/conda
conda() {
	[ "$1" = activate ] || { "$CONDA_EXE" "$@"; return; }
	case ${2:-base} in
	base) export CONDA_PREFIX=ROOT ;;
	torch) export CONDA_PREFIX=ROOT/envs/torch ;;
	*) echo "EnvironmentNameNotFound: Could not find conda environment: $2" >&2; return 1 ;;
	esac
	export CONDA_DEFAULT_ENV="${2:-base}" PATH="$CONDA_PREFIX/bin:$PATH"
}
`
	python = "#!/bin/sh\nexec python3 \"$@\"\n"
)

// CondaFiles returns the files of a stand-in conda installation, by their paths under root.
func CondaFiles(root string) map[string]string {
	return map[string]string{
		"bin/conda": condaProgram, "bin/python": python, "envs/torch/bin/python": python,
		"etc/profile.d/conda.sh": strings.ReplaceAll(condaFunction, "ROOT", shell.Quote(root)),
	}
}

// furnish lays a home folder out like an AutoDL instance's: a data disk, and a conda that is not on a login's PATH.
// As in any container, the first process has the image's variables and the market's, which logins lack.
func furnish(home string, spec MachineSpec) error {
	files := map[string]string{
		"bin/nvidia-smi": nvidiaSMI(spec),
		"bin/shutdown":   shutdownProgram,
		".profile":       "PATH=" + shell.Quote(searchPath(home)) + "\n" + `[ -z "$BASH_VERSION" ] || . "$HOME/.bashrc"` + "\n",
		".bashrc":        bashrc,
		"proc/1/environ": strings.Join(append([]string{"PATH=" + imagePath(home), "CUDA_VERSION=12.8.0"}, spec.Env...), "\x00"),
	}
	for name, content := range CondaFiles(filepath.Join(home, "miniconda3")) {
		files["miniconda3/"+name] = content
	}
	errs := []error{os.MkdirAll(filepath.Join(home, "autodl-tmp"), 0o700), os.RemoveAll(filepath.Join(home, haltFile))}
	for name, content := range files {
		path := filepath.Join(home, name)
		errs = append(errs, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o700))
	}
	return errors.Join(errs...)
}

func searchPath(home string) string { return filepath.Join(home, "bin") + ":" + os.Getenv("PATH") }

func imagePath(home string) string {
	return filepath.Join(home, "miniconda3/bin") + ":" + searchPath(home)
}
