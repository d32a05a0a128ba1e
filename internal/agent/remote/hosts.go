package remote

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kevinburke/ssh_config"
	"golang.org/x/crypto/ssh"
	sshagent "golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// OpenSSH logs in to the user's own hosts as their ssh would: by ~/.ssh/config, with ssh-agent
// and key files, through ProxyJump, and trusting known_hosts.
type OpenSSH struct {
	Home, User string
	// AgentSocket is SSH_AUTH_SOCK.
	AgentSocket string
	Dial        DialFunc
	// Key and Password, both optional, are tried as well.
	Key      ssh.Signer
	Password provider.Secret
}

// hop is one host with its settings.
type hop struct {
	name, user, host, port string
	get                    func(key string) []string
}

func (h hop) setting(key string) string { return strings.Trim(cmp.Or(h.get(key)...), `"`) }

// Connect logs in to [user@]host[:port], where host may be an alias.
func (o OpenSSH) Connect(ctx context.Context, destination string) (*Conn, error) {
	path := filepath.Join(o.Home, ".ssh", "config")
	data, err := os.ReadFile(path)
	var config *ssh_config.Config
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		config, err = ssh_config.DecodeBytes(withoutConditions(data))
	}
	if err != nil {
		return nil, msg.BadFile.With("file", path, "detail", err)
	}
	route, err := o.route(config, destination, 0)
	if err != nil {
		return nil, err
	}

	var conn *Conn
	for i, h := range route {
		dial, via := o.Dial, conn
		if via != nil {
			dial = via.client.DialContext
		}
		conn, err = o.login(ctx, dial, h, i == len(route)-1)
		if err != nil {
			if via != nil {
				_ = via.Close()
			}
			return nil, err
		}
		conn.via = via
	}
	return conn, nil
}

var (
	blockStart = regexp.MustCompile(`(?i)^\s*(host|match)[\s=]`)
	plainBlock = regexp.MustCompile(`(?i)^\s*(host[\s=]|match\s+(all|host\s+\S+)\s*$)`)
)

// withoutConditions blanks the Match blocks that cannot be judged here, any of which would fail the whole file.
func withoutConditions(config []byte) (kept []byte) {
	skipping := false
	for line := range bytes.Lines(config) {
		if blockStart.Match(line) {
			skipping = !plainBlock.Match(line)
		}
		if skipping {
			line = []byte("\n")
		}
		kept = append(kept, line...)
	}
	return kept
}

// route returns the jump hosts and then the destination.
func (o OpenSSH) route(config *ssh_config.Config, destination string, depth int) ([]hop, error) {
	const deepest = 8
	h := hop{name: destination}
	alias := strings.TrimPrefix(destination, "ssh://")
	if at := strings.LastIndexByte(alias, '@'); at >= 0 {
		h.user, alias = alias[:at], alias[at+1:]
	}
	if host, port, err := net.SplitHostPort(alias); err == nil {
		alias, h.port = host, port
	}
	h.get = func(key string) []string {
		values, _ := config.GetAll(alias, key) // what cannot be read is not set
		return values
	}
	h.user, h.port = cmp.Or(h.user, h.setting("User"), o.User), cmp.Or(h.port, h.setting("Port"), "22")
	h.host = strings.ReplaceAll(cmp.Or(h.setting("HostName"), alias), "%h", alias)

	jumps := h.setting("ProxyJump")
	switch command := h.setting("ProxyCommand"); {
	case jumps == "" && command != "" && command != "none":
		return nil, msg.SSHConfigUnusable.With("host", destination, "detail", "ProxyCommand")
	case jumps == "" || jumps == "none":
		return []hop{h}, nil
	case depth == deepest:
		return nil, msg.SSHConfigUnusable.With("host", destination, "detail", "a loop of ProxyJump")
	}
	var route []hop
	for i, jump := range strings.Split(jumps, ",") {
		before, err := o.route(config, strings.TrimSpace(jump), depth+1)
		if err != nil {
			return nil, err
		}
		if i > 0 { // only the first jump's own jumps count
			before = before[len(before)-1:]
		}
		route = append(route, before...)
	}
	return append(route, h), nil
}

func (o OpenSSH) expand(path string, h hop) string {
	if rest, ok := strings.CutPrefix(strings.Trim(path, `"`), "~/"); ok {
		path = filepath.Join(o.Home, rest)
	}
	return strings.NewReplacer("%d", o.Home, "%h", h.host, "%r", h.user, "%p", h.port, "%u", o.User, `"`, "").Replace(path)
}

func (o OpenSSH) login(ctx context.Context, dial DialFunc, h hop, last bool) (*Conn, error) {
	var fromAgent, fromFiles []ssh.Signer
	socket, err := new(net.Dialer).DialContext(ctx, "unix", o.AgentSocket)
	if err == nil {
		defer socket.Close()
		// If the SSH agent does not answer, only the key files are tried.
		fromAgent, _ = sshagent.NewClient(socket).Signers()
	}
	files := h.get("IdentityFile")
	if len(files) == 0 {
		files = []string{"~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"}
	}
	for _, file := range files {
		if key, err := LoadKey(o.expand(file, h)); err == nil { // one with a passphrase is the agent's to hold
			fromFiles = append(fromFiles, key)
		}
	}
	if o.Key != nil {
		fromFiles = slices.Insert(fromFiles, 0, o.Key)
	}
	config := &ssh.ClientConfig{User: h.user, Auth: []ssh.AuthMethod{ssh.PublicKeys(append(fromFiles, fromAgent...)...)}}
	if last { // a jump host is not shown the password
		config.Auth = append(config.Auth, passwordMethods(o.Password)...)
	}
	address := net.JoinHostPort(h.host, h.port)
	if err := o.trust(config, h, address); err != nil {
		return nil, err
	}

	conn, err := handshake(ctx, dial, address, config)
	if err != nil && strings.Contains(err.Error(), "unable to authenticate") { // the library has no type for it
		return nil, msg.SSHLoginRefused.With("host", h.name, "user", h.user)
	}
	return conn, err
}

// trust makes config accept the host only with a key in known_hosts, or a new one if its settings say so.
func (o OpenSSH) trust(config *ssh.ClientConfig, h hop, address string) error {
	files := strings.Fields(cmp.Or(h.setting("UserKnownHostsFile"), "~/.ssh/known_hosts ~/.ssh/known_hosts2"))
	for i := range files {
		files[i] = o.expand(files[i], h)
	}
	own := files[0]
	files = append(files, strings.Fields(cmp.Or(h.setting("GlobalKnownHostsFile"), "/etc/ssh/ssh_known_hosts"))...)
	check, err := knownhosts.New(slices.DeleteFunc(files, func(file string) bool { _, err := os.Stat(file); return err != nil })...)
	if err != nil {
		return msg.BadFile.With("file", own, "detail", err)
	}
	if alias := h.setting("HostKeyAlias"); alias != "" {
		address = net.JoinHostPort(alias, "22")
	}
	// Checking a key that cannot be there lists those that are.
	anywhere := &net.TCPAddr{IP: net.IPv4zero}
	stranger, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize)) // any 32 bytes will do
	if mismatch, ok := errors.AsType[*knownhosts.KeyError](check(address, anywhere, stranger)); ok && len(mismatch.Want) > 0 {
		config.HostKeyAlgorithms = algorithmsFor(mismatch.Want[0].Key.Type())
	}

	config.HostKeyCallback = func(_ string, _ net.Addr, key ssh.PublicKey) error {
		err := check(address, anywhere, key)
		mismatch, _ := errors.AsType[*knownhosts.KeyError](err)
		switch strict := strings.ToLower(h.setting("StrictHostKeyChecking")); {
		case err == nil:
			return nil
		case mismatch == nil || len(mismatch.Want) > 0:
			return msg.SSHKeyMismatch.With("host", h.name, "file", own)
		case strict == "accept-new" || strict == "no" || strict == "off":
			return remember(own, knownhosts.Line([]string{knownhosts.Normalize(address)}, key))
		}
		return msg.SSHHostUnknown.With("host", h.name, "command", CommandLineFor(h.name))
	}
	return nil
}

func remember(path, line string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, line)
	return errors.Join(err, file.Close())
}

// CommandLineFor is what a person would type to reach [user@]host[:port].
func CommandLineFor(destination string) string {
	if host, port, err := net.SplitHostPort(destination); err == nil {
		return "ssh -p " + port + " " + host
	}
	return "ssh " + destination
}
