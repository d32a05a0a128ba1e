package remote

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/provider"
)

// Identity is a folder with the files by which the user's own ssh logs in to rentals: snipe's key, and the machines' host keys.
type Identity string

// KeyFile is the path of the private key.
func (id Identity) KeyFile() string { return filepath.Join(string(id), "id_ed25519") }

// Key reads the key, and first makes one if there is none.
func (id Identity) Key() (ssh.Signer, error) { return OwnKey(id.KeyFile()) }

// KnownHostsFile is the path of the host keys.
func (id Identity) KnownHostsFile() string { return filepath.Join(string(id), "known_hosts") }

// maxKnownHosts bounds a file that gets a line for each port that a market ever gave out.
const maxKnownHosts = 1000

// Trust makes key the only one that ssh accepts from host, which is a HostKeyAlias or comes from [KnownAs].
func (id Identity) Trust(host, key string) error {
	path := id.KnownHostsFile()
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	lines, line := slices.Collect(strings.Lines(string(data))), host+" "+key+"\n"
	if slices.Contains(lines, line) {
		return nil
	}
	lines = append(slices.DeleteFunc(lines, func(old string) bool { return strings.HasPrefix(old, host+" ") }), line)
	return atomicfile.Write(path, []byte(strings.Join(lines[max(len(lines)-maxKnownHosts, 0):], "")))
}

// KnownAs returns the name under which ssh looks the key of a login's address up.
func KnownAs(login provider.Login) string {
	return strings.ToLower(knownhosts.Normalize(Address(login)))
}

// Address returns a login's host and port.
func Address(login provider.Login) string {
	return net.JoinHostPort(login.Host, strconv.Itoa(login.Port))
}

// CommandPrefix is how every command line for that login begins.
func CommandPrefix(login provider.Login) string {
	return fmt.Sprintf("ssh -p %d %s@%s", login.Port, login.User, login.Host)
}

// UserIn returns the user's name in a line that begins with a [CommandPrefix].
func UserIn(commandLine string) string {
	before, _, _ := strings.Cut(commandLine, "@")
	return before[strings.LastIndexByte(before, ' ')+1:]
}
