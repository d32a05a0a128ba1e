// Package conda makes `conda activate` work in a job's scripts, and makes its failure the script's.
//
// Activation is done by a shell function, which a script does not inherit. Left alone, the script
// prints an error and goes on with whichever Python is first on the PATH.
package conda

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/agent/profile"
	"github.com/gpu-snipe/snipe/internal/base/shell"
)

//go:embed activate.bash
var activateScript string

// Find returns the folder of the conda installation that a login uses, or else the first that exists of
// preinstalled and the usual places. It returns "" if there is none. rootDir is empty on a real machine.
func Find(env profile.Environment, preinstalled, rootDir string) string {
	programs := []string{env["CONDA_EXE"]}
	for _, folder := range filepath.SplitList(env["PATH"]) {
		programs = append(programs, filepath.Join(folder, "conda"))
	}
	var roots []string
	for _, program := range programs {
		target, err := filepath.EvalSymlinks(program)
		if err == nil {
			roots = append(roots, filepath.Dir(filepath.Dir(program)), filepath.Dir(filepath.Dir(target)))
		}
	}
	roots = append(roots, preinstalled)
	for _, parent := range []string{env["HOME"], rootDir + "/opt", rootDir + "/usr/local"} {
		for _, name := range []string{"miniconda3", "anaconda3", "miniforge3", "mambaforge", "miniconda", "conda"} {
			roots = append(roots, filepath.Join(parent, name))
		}
	}
	at := slices.IndexFunc(roots, func(root string) bool {
		_, err := os.Stat(filepath.Join(root, "etc/profile.d/conda.sh"))
		return filepath.IsAbs(root) && err == nil
	})
	if at < 0 {
		return ""
	}
	return roots[at]
}

// Hook is what a job needs for activation.
type Hook struct {
	// Root is the installation. It may be empty on a machine that has only micromamba.
	Root string
	// Previous is the login's own BASH_ENV, which scripts still read.
	Previous string
	// Refusal is printed where activation is impossible, before the script is ended.
	Refusal string
}

// Install writes the hook's files into dir, and returns the bash lines that put them to use.
func (h Hook) Install(dir string) (script string, err error) {
	file, bin := filepath.Join(dir, "activate.bash"), ""
	if h.Root != "" {
		bin = filepath.Join(dir, "conda", "condabin")
		err = h.writeStandIn(bin)
		script = fmt.Sprintf("export PATH=%s:\"$PATH\"\n", shell.Quote(bin))
	}
	text := fmt.Sprintf("__snipe_conda_root=%s __snipe_conda_bin=%s\n", shell.Quote(h.Root), shell.Quote(bin))
	if h.Previous != "" {
		text += fmt.Sprintf("[ ! -r %[1]s ] || . %[1]s\n", shell.Quote(h.Previous))
	}
	text += strings.ReplaceAll(activateScript, "\r", "") // a checkout on Windows may have changed the line ends
	script += fmt.Sprintf("export BASH_ENV=%s\n[ -z \"$BASH\" ] || . %s\n", shell.Quote(shell.Unexpanded(file)), shell.Quote(file))
	return script, errors.Join(err, os.WriteFile(file, []byte(text), 0o600))
}

// standIn is the program conda for shells that have no such function, such as sh. A program cannot
// activate anything for its caller, so it ends the calling script instead.
const standIn = `#!/bin/sh
[ "$1" = activate ] || exec %s "$@"
printf '%%s\n' %s >&2
caller=$(readlink "/proc/$PPID/exe" || ps -o comm= -p "$PPID")
case ${caller##*/} in sh | dash | ash | bash | ksh* | mksh | zsh* | csh | tcsh | fish | busybox) kill "$PPID" ;; esac
exit 1
`

// writeStandIn puts the stand-in into bin, and links to the installation's folders beside bin,
// because scripts find conda.sh and activate by way of `which conda`.
func (h Hook) writeStandIn(bin string) error {
	program := fmt.Sprintf(standIn, shell.Quote(filepath.Join(h.Root, "bin/conda")), shell.Quote(h.Refusal))
	errs := []error{
		os.MkdirAll(bin, 0o700),
		os.WriteFile(filepath.Join(bin, "conda"), []byte(program), 0o700),
		os.WriteFile(filepath.Join(bin, "activate"), []byte("conda activate \"$@\"\n"), 0o600), // for `source activate NAME`
	}
	for _, name := range []string{"bin", "envs", "etc", "lib"} {
		_ = os.Symlink(filepath.Join(h.Root, name), filepath.Join(bin, "..", name)) // not every file system has links
	}
	return errors.Join(errs...)
}
