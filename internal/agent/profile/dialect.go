package profile

import (
	"maps"
	"slices"
	"strings"
)

// dialect is how one family of shells is asked for its state.
//
// Its script is passed in a variable and run with `eval "$VARIABLE"`, which reads the same in every shell.
// A script is one line, because tcsh allows no line break between quotes.
type dialect struct {
	variable string
	// definitions writes the shell's functions and aliases to $SNIPE_PROFILE_DIR/definitions, in bash's syntax.
	definitions string
	// typed is set for a shell that does not behave interactively when it is given a command with -c.
	typed bool
}

var (
	bash = dialect{variable: "SNIPE_PROFILE_BASH", definitions: strings.Join([]string{
		`unset HISTFILE; set +eu; {`,
		// Completion functions are written with extended patterns, and cannot be read back without them.
		`echo 'shopt -s extglob'; declare -f; shopt -p extglob globstar nullglob dotglob;`,
		// Functions may rely on variables that are not exported. The shell's own are left out.
		`for __name in $(compgen -v); do case $__name in`,
		`BASH*|COMP*|HIST*|PS[0-4]|PROMPT_*|OPT[AEI]*|*RANDOM|EPOCH*|SECONDS|LINENO|FUNCNAME|PIPESTATUS|DIRSTACK|GROUPS|*UID|PPID|SHELLOPTS|IFS|TMOUT|TERM|_|__name) ;;`,
		`*) declare -p "$__name";; esac; done | command -p awk '/^declare -/ { keep = $2 !~ /[xr]/ } keep';`,
		// These are commonly made to ask before they act, and a job has nobody to answer.
		`unalias rm cp mv ln 2>/dev/null; alias -p;`,
		`} >|"$SNIPE_PROFILE_DIR/definitions";`,
	}, " ")}

	// zsh's functions are taken over where bash can read them, unless they would hide a command.
	zsh = dialect{variable: "SNIPE_PROFILE_ZSH", definitions: strings.Join([]string{
		`emulate -R zsh; for __name in ${(k)functions:#_*}; do`,
		`[[ $functions[$__name] == *'builtin autoload'* || $__name == (conda|mamba|micromamba|module|ml) ]] ||`,
		`print -r "type ${(qq)__name} || eval ${(qq)__name}'() {' ${(qq)functions[$__name]} \$'\\n}'";`,
		`done >|"$SNIPE_PROFILE_DIR/definitions";`,
		`for __name in ${(k)aliases:#(rm|cp|mv|ln)}; do print -r "alias -- ${(qq):-$__name=$aliases[$__name]}"; done >>"$SNIPE_PROFILE_DIR/definitions";`,
	}, " ")}

	csh   = dialect{variable: "SNIPE_PROFILE_CSH", definitions: "unset savehist;", typed: true}
	other = dialect{variable: "SNIPE_PROFILE_OTHER"}
)

// dialects has the shells that can be asked, by name.
var dialects = map[string]dialect{
	"bash": bash, "zsh": zsh, "csh": csh, "tcsh": csh, "fish": other, "sh": other, "dash": other, "ash": other, "ksh": other, "mksh": other,
}

// report is run by sh in the place of the shell. It writes what every child of the shell inherits,
// and then stays, so that the login lasts until its terminal is closed.
const report = `command -p env -0 >"$SNIPE_PROFILE_DIR/environment" && {` +
	` echo "umask $(umask)"; for limit in n s l c; do echo "ulimit -S -$limit $(ulimit -S -$limit)"; done;` +
	` } >"$SNIPE_PROFILE_DIR/limits" && : >"$SNIPE_PROFILE_DIR/done"; while read -r _; do :; done`

// command is the line that makes a shell of this dialect report its state.
func (d dialect) command() string { return `eval "$` + d.variable + `"` }

// scriptVariables returns the variables that carry every dialect's script, since a profile may start any other shell.
func scriptVariables(dir string) []string {
	variables := []string{"SNIPE_PROFILE_DIR=" + dir, "SNIPE_PROFILE_REPORT=" + report}
	for d := range maps.Values(dialects) {
		variables = append(variables, d.variable+"="+d.definitions+` exec /bin/sh -c "$SNIPE_PROFILE_REPORT"`)
	}
	slices.Sort(variables)
	return slices.Compact(variables)
}
