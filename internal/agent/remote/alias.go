package remote

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/home"
)

// Option is a line of ssh_config. Its value is quoted as that needs.
type Option struct{ Keyword, Value string }

// The settings that say how to get to a host and log in. Others are left out, because one line that ssh cannot read back would break it for every host.
var (
	addressKeywords = strings.Fields("hostname user port")
	pathKeywords    = strings.Fields("identityfile certificatefile identityagent")
	loginKeywords   = strings.Fields(`proxyjump proxycommand hostkeyalias userknownhostsfile stricthostkeychecking identitiesonly addressfamily
		preferredauthentications pubkeyauthentication gssapiauthentication forwardagent serveraliveinterval
		hostkeyalgorithms pubkeyacceptedalgorithms kexalgorithms ciphers macs`)
)

// Describe returns the options with which another name leads where a destination does now.
// address holds on any computer, and login only with this one's files.
func Describe(ctx context.Context, destination string) (address, login []Option, err error) {
	own, err := readSettings(ctx, "ssh", destination)
	if err != nil {
		return nil, nil, err
	}
	defaults, err := readSettings(ctx, "ssh", destination, "-F", os.DevNull)
	if err != nil {
		return nil, nil, err
	}
	for _, keyword := range addressKeywords {
		address = append(address, Option{keyword, Quoted(own.get(keyword))})
	}
	address[0].Value = NoTokens(address[0].Value)
	alias := strings.NewReplacer("%%", "%%", "%n", defaults.get("hostname"))
	for _, keyword := range slices.Concat(pathKeywords, loginKeywords) {
		if slices.Equal(own.all(keyword), defaults.all(keyword)) {
			continue
		}
		for _, value := range own.all(keyword) {
			if value = alias.Replace(value); slices.Contains(pathKeywords, keyword) {
				value = Quoted(value)
			}
			login = append(login, Option{keyword, value})
		}
	}
	return address, login, nil
}

// Quoted returns a word as ssh_config takes it.
func Quoted(word string) string {
	if strings.ContainsAny(word, " \t'#\"") {
		return `"` + strings.ReplaceAll(word, `"`, `\"`) + `"`
	}
	return word
}

// IsUsersHost reports whether a name means something to that ssh program: its configuration treats the name
// unlike any other, or it has been to such a host. An ssh that is missing, or cannot read its configuration, knows no host.
func IsUsersHost(ctx context.Context, program, name string) bool {
	stranger := "snipe-" + strings.ToLower(rand.Text())
	const noLookup = "-oCanonicalizeHostname=no"
	own, err := readSettings(ctx, program, name, noLookup)
	if err != nil {
		return false
	}
	usual, err := readSettings(ctx, program, stranger, noLookup)
	if err != nil {
		return false
	}
	differs := !slices.Equal(own.comparable(), settings(strings.ReplaceAll(string(usual), stranger, name)).comparable())
	return differs || slices.ContainsFunc(strings.Fields(own.get("userknownhostsfile")), func(file string) bool {
		return exec.CommandContext(ctx, "ssh-keygen", "-F", name, "-f", home.Expand(file)).Run() == nil
	})
}

// comparable returns the lines but for the socket's path, which may have a hash of the host's name.
func (s settings) comparable() []string {
	return slices.DeleteFunc(slices.Collect(strings.Lines(string(s))), func(line string) bool { return strings.HasPrefix(line, "controlpath ") })
}
