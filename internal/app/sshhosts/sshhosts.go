// Package sshhosts makes named machines known to the user's own ssh, and so to scp, rsync and editors.
//
// Their entries are in a file of snipe's, which one line in the user's configuration includes. A rental's entry has no address:
// ssh runs snipe as its ProxyCommand, which finds the machine and puts its host key where ssh checks it.
package sshhosts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Host is a named machine.
type Host interface {
	// entry returns its name, and its options for that client.
	entry(Client) (name string, options []remote.Option)
}

// Rental is a machine that is reached through snipe.
type Rental struct{ Name, User string }

// KeyAlias is the name under which ssh looks a rental's host key up, whatever its address is today.
func KeyAlias(name string) string { return name + ".snipe" }

func (r Rental) entry(c Client) (string, []remote.Option) {
	path := func(file string) string { return remote.Quoted(remote.NoTokens(c.syntax.Path(file))) }
	var options []remote.Option
	for pair := range slices.Chunk([]string{
		"User", remote.Quoted(r.User),
		"ProxyCommand", remote.NoTokens(c.syntax.Command(append(slices.Clone(c.proxy), r.Name)...)),
		"IdentityFile", path(c.Identity.KeyFile()),
		"HostKeyAlias", KeyAlias(r.Name),
		"UserKnownHostsFile", path(c.Identity.KnownHostsFile()),
		"StrictHostKeyChecking", "yes",
		"ServerAliveInterval", "15",
		// The remaining options undo what the user may have set for all hosts, because a rental is a stranger's machine.
		"IdentitiesOnly", "yes",
		"PubkeyAuthentication", "yes",
		"PreferredAuthentications", "publickey",
		"ForwardAgent", "no",
		"ForwardX11", "no",
		"UpdateHostKeys", "no",
		"CheckHostIP", "no",
		"CanonicalizeHostname", "no",
	}, 2) {
		options = append(options, remote.Option{Keyword: pair[0], Value: pair[1]})
	}
	return r.Name, options
}

// Server is a lab's machine, which the user's ssh reaches by itself.
type Server struct {
	Name string
	// Address and Login are from [remote.Describe].
	Address, Login []remote.Option
}

func (s Server) entry(c Client) (string, []remote.Option) {
	if c.foreign {
		return s.Name, s.Address
	}
	return s.Name, slices.Concat(s.Address, s.Login)
}

// Client is an ssh on this computer. Under WSL there are two.
type Client struct {
	// Identity is where that ssh finds the key and the host keys. The entries are in the same folder.
	Identity remote.Identity

	config userConfig
	syntax remote.Syntax
	// proxy is the ProxyCommand, without the machine's name.
	proxy []string
	// foreign is set if it runs on another system than snipe, and cannot use the files that the user has here.
	foreign bool
}

// ConfigFile is the path of the user's own configuration.
func (c Client) ConfigFile() string { return string(c.config) }

func (c Client) entriesFile() string { return filepath.Join(string(c.Identity), "ssh_config") }

func (c Client) include() string { return "Include " + remote.Quoted(c.syntax.Path(c.entriesFile())) }

// Installed reports whether that ssh reads the entries.
func (c Client) Installed() bool { return c.HasEntries() && c.config.includes(c.include()) }

// HasEntries reports whether they have been written, and so are to be kept current. The user may have included them by hand.
func (c Client) HasEntries() bool {
	_, err := os.Stat(c.entriesFile())
	return err == nil
}

// Entries returns the text of the hosts' entries.
func (c Client) Entries(hosts []Host) string {
	var text strings.Builder
	text.WriteString("# snipe writes this file anew whenever a machine comes or goes.\n")
	for _, host := range hosts {
		name, options := host.entry(c)
		if slices.ContainsFunc(options, isUnsafe) {
			continue
		}
		fmt.Fprintf(&text, "\nHost %s\n", name)
		for _, option := range options {
			fmt.Fprintf(&text, "  %s %s\n", option.Keyword, option.Value)
		}
	}
	return text.String()
}

// isUnsafe reports whether a value would add a line of its own, or be an error for which ssh refuses every host.
func isUnsafe(o remote.Option) bool { return o.Value == "" || strings.ContainsAny(o.Value, "\r\n\x00") }

// Write replaces the entries.
func (c Client) Write(hosts []Host) error {
	if err := os.MkdirAll(string(c.Identity), 0o700); err != nil {
		return err
	}
	return atomicfile.WriteSynced(c.entriesFile(), []byte(c.Entries(hosts)))
}

// Install writes the entries and includes them. It returns the path of the backup, if it has made one.
func (c Client) Install(hosts []Host) (backup string, err error) {
	if err := c.Write(hosts); err != nil {
		return "", msg.SSHConfigUnwritten.With("detail", err)
	}
	if backup, err = c.config.add(c.include()); err != nil {
		return "", msg.IncludeByHand.With("file", c.ConfigFile(), "detail", err, "line", c.include())
	}
	return backup, nil
}

// Uninstall undoes [Client.Install], and reports whether the user's configuration had the Include.
func (c Client) Uninstall() (found bool, err error) {
	if found, err = c.config.remove(c.include()); err == nil {
		own := c.entriesFile()
		if c.foreign {
			own = string(c.Identity) // the whole folder can go, because it has only copies
		}
		err = os.RemoveAll(own)
	}
	if err != nil {
		return found, msg.SSHConfigUnwritten.With("detail", err)
	}
	return found, nil
}

// CopyKey gives that ssh the key that is in own. Windows' ssh refuses one in WSL's files, whose permissions it cannot read.
func (c Client) CopyKey(own remote.Identity) error {
	if c.Identity == own {
		return nil
	}
	key, err := os.ReadFile(own.KeyFile())
	if err != nil {
		return err
	}
	return atomicfile.WriteSynced(c.Identity.KeyFile(), key)
}
