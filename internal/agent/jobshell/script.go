package jobshell

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/agent/profile"
	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/base/shell"
)

// script returns what the job's shell runs. It waits for a line on descriptor 9 before it does anything,
// reports on descriptor 8 that the setup is done, and waits on 9 again. hook is the lines that have scripts list their background work.
//
// The script's own commands are written with `command`, because the profile may have redefined them.
func (j Job) script(mark proc.Mark, hook string) string {
	var s strings.Builder
	line := func(format string, words ...string) { fmt.Fprintf(&s, format+"\n", shell.Quote(words...)) }
	s.WriteString("unset SNIPE_SCRIPT SNIPE_SHELL; read -r _ <&9\n" + j.Shell.Profile)
	for _, entry := range j.Defaults {
		name, _, _ := strings.Cut(entry, "=")
		line(`[ -n "$`+name+`" ] || export %s`, entry)
	}
	for _, entry := range j.Env {
		line("export %s", entry)
	}
	s.WriteString(j.Shell.Conda + hook)
	line(`export PATH="$PATH":%s`, mark.PathEntry())
	line("command cd %s || exit", j.Dir)
	s.WriteString(`[ -z "$BASH" ] || shopt -s expand_aliases` + "\n")
	if j.Setup != "" {
		line("set -e; eval %s; set +e", j.Setup)
		s.WriteString(j.Shell.launches().ListNow())
	}
	s.WriteString("command echo >&8; command read -r _ <&9; exec 8>&- 9<&-\n")

	assignments, words := SplitAssignments(j.Command)
	switch {
	case j.Prefix != "":
		s.WriteString("exec " + j.Prefix + " " + shell.Quote(Argv(j.Command, profile.Bash())...) + "\n")
	case len(j.Command) == 1:
		line("eval %s", j.Command[0])
	default:
		for _, assignment := range assignments {
			line("export %s", assignment)
		}
		// A program replaces the shell, so that signals and status are its own. A function or an alias cannot.
		s.WriteString("case $(command -v -- " + shell.Quote(words[0]) + ") in 'alias '*) ;; */*) exec " + shell.Quote(words...) + ";; esac\n")
		line("%s", words...)
	}
	return s.String()
}

var assignment = regexp.MustCompile(`^[A-Za-z_]\w*=`)

// SplitAssignments separates the NAME=VALUE words that lead an argument vector from the command that they are for.
func SplitAssignments(command []string) (assignments, words []string) {
	at := slices.IndexFunc(command, func(word string) bool { return !assignment.MatchString(word) })
	if at < 0 {
		return nil, command
	}
	return command[:at], command[at:]
}

// Argv returns a command as an argument vector that needs no shell around it.
func Argv(command []string, shell string) []string {
	if len(command) == 1 {
		return []string{shell, "-c", command[0]}
	}
	if assignment.MatchString(command[0]) {
		return append([]string{"env"}, command...)
	}
	return command
}
