package ledger

import (
	"crypto/rand"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/mount"
)

// hostsDir is made by the first host that reaches the state folder over a network. From then on the folder counts as shared,
// also on the host whose disk it is on. Each process that has the ledger open keeps a file there, HOST@RANDOM, and holds its lock.
const hostsDir = "hosts"

// unlockedSuffix ends the file's name if the process's locks may not hold on other hosts.
const unlockedSuffix = ".unlocked"

// host is this computer, as one of those that may use a state folder.
type host struct {
	name  string
	mount mount.Kind
}

// thisHost takes the absolute path of a state folder that exists.
func thisHost(home string) host {
	name, _ := os.Hostname() // hosts without a name are taken for one
	return host{name, mount.KindOf(home)}
}

// shares reports whether other hosts may use the state folder.
func (h host) shares(home string) bool {
	_, err := os.Stat(filepath.Join(home, hostsDir))
	return h.mount != mount.Local || err == nil
}

// Host is this computer's name.
func (l *Ledger) Host() string { return l.host.name }

// IsOtherHost reports whether a name from [Ledger.Host] is that of another computer which shares the state folder.
// Where the folder is not shared, another name is this computer's former one.
func (l *Ledger) IsOtherHost(name string) bool { return l.host.isOther(l.home, name) }

func (h host) isOther(home, name string) bool { return name != "" && name != h.name && h.shares(home) }

// presence is a process's file in hostsDir.
type presence struct{ lock *flock.Flock }

// enter makes this process known to the other hosts. Where locks do not hold between hosts, it fails while another has the ledger open.
// Each process writes before it reads, so of two that come at once, at least one sees the other. The caller holds the opening lock.
func (h host) enter(home string) (*presence, error) {
	dir, name := filepath.Join(home, hostsDir), url.QueryEscape(h.name)+"@"+rand.Text()
	if h.mount == mount.Unlocked {
		name += unlockedSuffix
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	p := &presence{flock.New(filepath.Join(dir, name))}
	if err := p.lock.Lock(); err != nil {
		return nil, err
	}
	others, err := os.ReadDir(dir)
	for i := 0; err == nil && i < len(others); i++ {
		if others[i].Name() != name {
			err = h.checkPresence(home, filepath.Join(dir, others[i].Name()))
		}
	}
	if err != nil {
		p.leave()
		return nil, err
	}
	return p, nil
}

// checkPresence fails if a file stands for a process whose locks cannot be seen from here. It removes that of one which has died.
func (h host) checkPresence(home, path string) error {
	escaped, _, isPresence := strings.Cut(filepath.Base(path), "@")
	other, err := url.QueryUnescape(escaped)
	switch {
	case !isPresence || err != nil:
		return nil //nolint:nilerr // NFS and file managers leave files of their own
	case other != h.name && (h.mount == mount.Unlocked || strings.HasSuffix(path, unlockedSuffix)):
		return msg.LedgerOnOtherHost.With("dir", home, "host", other, "file", path)
	case !isLocked(path, h.mount):
		_ = os.Remove(path) // the next process tries again
	}
	return nil
}

func (p *presence) leave() {
	if p != nil {
		_ = errors.Join(p.lock.Close(), os.Remove(p.lock.Path())) // a file that stays is removed as that of a process which has died
	}
}
