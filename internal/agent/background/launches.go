package background

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/base/shell"
)

// Work that ends before the script that started it leaves its status with that script's shell alone.
// So each bash script in a job writes out, as it exits, the background commands whose status it has not asked for.

// Launch is a command that a script put in the background, and whose status it did not ask for.
type Launch struct {
	PID int
	// Status is known if it Ended before the script.
	Ended  bool
	Status int
	// Dismissed is set if the script's last command was to kill something.
	Dismissed bool
	// leader is the first process of its pipeline.
	leader int
	// command has the words as they were written, without what leads up to the program.
	command proc.Process
}

// Launches is the file in which a job's scripts list them.
type Launches string

// hook is read by every bash in the job. It is given a variable's name, the file, and the status of an ended viewer.
//
// A script that fails has told of its trouble, and may be run again. Under -c bash keeps no statuses, and a trap would keep it
// from replacing itself with its command. In a pane of tmux or screen a trap would be taken for the script's own answer to SIGTERM.
const hook = `eval "__snipe_previous=\"${%[1]s_ENV-}\""
[ ! -r "$__snipe_previous" ] || . "$__snipe_previous"
__snipe_launches=%[2]s
if [ -z "${BASH_EXECUTION_STRING-}" ] && [ "${TMUX_PANE-}${STY-}" = "${%[1]s_PANE-}" ]; then
	trap '{
		case $?:$BASH_COMMAND in
		0:kill* | 0:pkill*) builtin echo kill; LC_ALL=C builtin jobs -l; builtin echo end ;;
		0:* | %[3]d:*) LC_ALL=C builtin jobs -l ;;
		esac >>"$__snipe_launches" || :
	} 2>/dev/null' EXIT
	# With no argument, wait would discard every status.
	wait() {
		[ $# != 0 ] || __snipe_wait_for_each $(builtin jobs -p) || return
		builtin wait "$@"
	}
	__snipe_wait_for_each() {
		local __snipe_pid __snipe_status
		{ LC_ALL=C builtin jobs -l >>"$__snipe_launches" || :; } 2>/dev/null
		for __snipe_pid in "$@"; do
			builtin wait "$__snipe_pid" && __snipe_status=0 || __snipe_status=$?
			# A signal with a trap ends the wait early.
			if [ "$__snipe_status" -gt 128 ] && builtin kill -0 "$__snipe_pid" 2>/dev/null; then return "$__snipe_status"; fi
			{ builtin echo "waited $__snipe_pid $__snipe_status" >>"$__snipe_launches" || :; } 2>/dev/null
		done
	}
fi
`

// Install writes the hook beside the file, and returns the bash lines that put it to use. It keeps any BASH_ENV that is set by then.
func (l Launches) Install(mark proc.Mark) (script string, err error) {
	// The mark keeps a job that runs snipe from sharing these variables with the inner job.
	file, variable := filepath.Join(filepath.Dir(string(l)), "launches.bash"), "SNIPE_"+mark.String()
	script = fmt.Sprintf(`export %[1]s_PANE="${TMUX_PANE-}${STY-}"; [ -z "$BASH" ] || . %[2]s; export %[1]s_ENV="${BASH_ENV-}" BASH_ENV=%[3]s`+"\n",
		variable, shell.Quote(file), shell.Quote(shell.Unexpanded(file)))
	return script, os.WriteFile(file, fmt.Appendf(nil, hook, variable, shell.Quote(string(l)), proc.Terminated), 0o600)
}

// ListNow returns a shell line that lists the launches so far.
func (l Launches) ListNow() string {
	return `[ -z "$BASH" ] || LC_ALL=C builtin jobs -l >>` + shell.Quote(string(l)) + "\n"
}

// Read returns what the scripts have listed.
func (l Launches) Read() []Launch {
	text, _ := os.ReadFile(string(l)) // there may be none
	return parseLaunches(string(text))
}

// jobLine is a line of `jobs -l`. A later command of a pipeline has no job number, and no state if that is the same as the first's.
var jobLine = regexp.MustCompile(`^(?:\[\d+\][-+ ]|    ) +(\d+) (?:(Running|Done|Exit (\d+)|Terminated|Broken pipe|Interrupt|Hangup) +| +\| )(?:\| )?(.*)`)

func parseLaunches(text string) (all []Launch) {
	dismissed, first := false, Launch{}
	for line := range strings.Lines(text) {
		dismissed = line == "kill\n" || dismissed && line != "end\n"
		// bash gives -1 for a process that ended just as a signal broke off an earlier wait.
		var leader, status int
		if _, err := fmt.Sscanf(line, "waited %d %d", &leader, &status); err == nil && status >= 0 {
			noteWaited(all, leader, status)
		}
		parts := jobLine.FindStringSubmatch(line)
		if parts == nil {
			continue
		}
		launch := Launch{Ended: parts[2] != "Running", Dismissed: dismissed, command: writtenCommand(parts[4])}
		launch.PID, _ = strconv.Atoi(parts[1]) // they are digits
		switch {
		case parts[2] == "":
			launch.Ended, launch.Status = first.Ended, first.Status
		case parts[3] != "":
			launch.Status, _ = strconv.Atoi(parts[3])
		case launch.Ended && parts[2] != "Done":
			launch.Status = proc.Terminated
		}
		if strings.HasPrefix(line, "[") {
			first = launch
		}
		launch.leader = first.PID
		all = append(all, launch)
	}
	return all
}

// noteWaited gives a pipeline's status to those of its commands that were listed as running.
func noteWaited(all []Launch, leader, status int) {
	for i := range slices.Backward(all) {
		if all[i].leader == leader && !all[i].Ended {
			all[i].Ended, all[i].Status = true, status
		}
		if all[i].PID == leader {
			return
		}
	}
}

var (
	// quoted text may hold anything, secrets too.
	quoted = regexp.MustCompile(`"[^"]*("|$)|'[^']*('|$)|\\.`)
	// leadUp is the commands of a list before its last, and the words that only say how to run the program.
	leadUp = regexp.MustCompile(`^(.*(&&|;) +[^ }])?`)
	manner = regexp.MustCompile(`^(\w+=.*|-.*|\d+|[({]|nohup|setsid|stdbuf|nice|env|time|exec)$`)
)

func writtenCommand(text string) proc.Process {
	text = quoted.ReplaceAllString(text, "…")
	words := strings.Fields(text[max(len(leadUp.FindString(text))-1, 0):])
	for len(words) > 1 && manner.MatchString(words[0]) {
		words = words[1:]
	}
	return proc.Process{Args: words}
}

// isWork reports whether the launched command is real work.
// It reads the words as written, so it misses a helper behind a variable or a function.
func (l Launch) isWork() bool {
	return !isHelper(l.command) && !filters.MatchString(commandLine(l.command)) && !hosts.MatchString(commandLine(l.command))
}
