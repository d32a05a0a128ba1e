# shellcheck shell=bash
# Every bash in a job reads this first, through BASH_ENV. The lines before it set __snipe_conda_root to the
# conda installation, and __snipe_conda_bin to the folder of the stand-in that conda.go writes.

# conda is a function that a script does not inherit from the login. This one loads the real one when it is first used.
__snipe_conda_load() {
	local root=$__snipe_conda_root program
	program=$(type -P conda) || :
	# The script may have put another installation first.
	if [[ -r ${program%/*/conda}/etc/profile.d/conda.sh && $program != "$__snipe_conda_bin"/* ]]; then
		root=${program%/*/conda}
	fi
	# shellcheck source=/dev/null
	. "$root/etc/profile.d/conda.sh" || return
	__snipe_conda_guard
	conda "$@"
}

# __snipe_conda_call runs the real function. A failed activation ends the script, unless the script tests the result.
__snipe_conda_call() {
	local status=0 nounset=${-//[^u]/}
	set +u # packages' activation scripts read variables that are not set
	"__snipe_real_$1" "${@:2}" || status=$?
	[[ -z $nounset ]] || set -u
	case ${2-} in
	activate | deactivate)
		[[ -z $__snipe_conda_bin || $PATH == "$__snipe_conda_bin":* ]] || PATH=$__snipe_conda_bin:${PATH//"$__snipe_conda_bin":/}
		;;
	shell.bash | shell.posix)
		[[ ${3-} != hook ]] || printf '\n%s\n' '! declare -F __snipe_conda_guard >/dev/null 2>&1 || __snipe_conda_guard'
		;;
	esac
	if [[ $status != 0 && ${2-} == activate ]]; then
		# bash ignores -e wherever the result is tested, as after `if` or before `||`, so there this subshell succeeds.
		(set -e; false; true)
		[[ $? == 0 ]] || exit "$status"
	fi
	return "$status"
}

# __snipe_conda_guard puts __snipe_conda_call around each of these functions that does not have it yet.
__snipe_conda_guard() {
	local name definition
	for name in conda mamba micromamba; do
		declare -F "$name" >/dev/null || continue
		definition=$(declare -f "$name")
		[[ $definition != *__snipe_conda_call* ]] || continue
		eval "__snipe_real_$definition"
		eval "$name() { __snipe_conda_call $name \"\$@\"; }"
	done
}

__snipe_mamba_load() {
	local hook
	hook=$("$MAMBA_EXE" shell hook --shell bash) || return
	eval "$hook"
	__snipe_conda_guard
	"${MAMBA_EXE##*/}" "$@"
}

if [[ -n $__snipe_conda_root ]]; then
	__snipe_real_conda() { __snipe_conda_load "$@"; }
	conda() { __snipe_conda_call conda "$@"; }
fi
case ${MAMBA_EXE-} in
*/mamba)
	__snipe_real_mamba() { __snipe_mamba_load "$@"; }
	mamba() { __snipe_conda_call mamba "$@"; }
	;;
*/micromamba)
	__snipe_real_micromamba() { __snipe_mamba_load "$@"; }
	micromamba() { __snipe_conda_call micromamba "$@"; }
	;;
*)
	# Before version 2, mamba left activation to conda.
	if [[ -n $__snipe_conda_root && -x $__snipe_conda_root/bin/mamba ]]; then
		__snipe_real_mamba() { if [[ ${1-} == *activate ]]; then conda "$@"; else "$__snipe_conda_root/bin/mamba" "$@"; fi; }
		mamba() { __snipe_conda_call mamba "$@"; }
	fi
	;;
esac
# A script that sources conda.sh itself defines the function anew.
trap '{ __snipe_conda_guard; } 2>/dev/null' RETURN
