package remote

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/provider"
)

// Syntax writes paths and commands for one system's ssh.
type Syntax interface {
	// Path returns a file's path as ssh takes it, without quotes.
	Path(file string) string
	// OneWord keeps ssh from splitting the value of a -o at its spaces, in a way that survives that system's shell.
	OneWord(value string) string
	// Command returns words as a line for that system's shell.
	Command(words ...string) string
}

// LocalSyntax is that of this computer.
func LocalSyntax() Syntax {
	if runtime.GOOS == "windows" {
		profile, _ := os.UserHomeDir() // without it, paths stay absolute
		return WindowsSyntax{Profile: profile}
	}
	return UnixSyntax{}
}

// UnixSyntax keeps paths absolute, because there ssh does not take ~ from HOME.
type UnixSyntax struct{}

// Path implements [Syntax].
func (UnixSyntax) Path(file string) string { return file }

// OneWord implements [Syntax].
func (UnixSyntax) OneWord(value string) string { return Quoted(value) }

// Command implements [Syntax].
func (UnixSyntax) Command(words ...string) string { return shell.Quote(words...) }

// WindowsSyntax writes paths from ~ where it can: the ssh of Git for Windows includes no file that has a drive letter.
type WindowsSyntax struct {
	// Profile is the user's folder, as this process sees it.
	Profile string
}

// Path implements [Syntax].
func (w WindowsSyntax) Path(file string) string {
	if rest, err := filepath.Rel(w.Profile, file); err == nil && filepath.IsLocal(rest) {
		file = filepath.Join("~", rest)
	}
	return filepath.ToSlash(file)
}

// OneWord implements [Syntax]. cmd and PowerShell disagree on quotes within quotes. OpenSSH reads backslashes since 8.7.
func (WindowsSyntax) OneWord(value string) string {
	return strings.NewReplacer(" ", `\ `, "'", `\'`).Replace(value)
}

// Command implements [Syntax], for cmd and PowerShell alike. No path on Windows has a double quote.
func (WindowsSyntax) Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; strings.ContainsAny(word, ` &()^;,'`) {
			quoted[i] = `"` + word + `"`
		}
	}
	return strings.Join(quoted, " ")
}

// NoTokens keeps ssh from expanding the percent signs in a value.
func NoTokens(value string) string { return strings.ReplaceAll(value, "%", "%%") }

// CommandLine is what a person would type to get there, whatever their own keys and known hosts are.
func (id Identity) CommandLine(syntax Syntax, login provider.Login, keyFile string) string {
	knownHosts := syntax.OneWord(NoTokens(syntax.Path(id.KnownHostsFile())))
	return CommandPrefix(login) + " " + syntax.Command("-i", syntax.Path(keyFile), "-o", "IdentitiesOnly=yes", "-o", "UserKnownHostsFile="+knownHosts)
}
