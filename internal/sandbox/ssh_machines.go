package sandbox

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// ShutdownCommand is how a sandbox machine stops itself. It touches a file in the machine's own folder.
const ShutdownCommand = `touch "$HOME/` + haltFile + `"`

const haltFile = ".halt"

// SSHMachines are folders on this computer, each behind an SSH server on loopback.
// They are no isolation: commands run as the current user.
type SSHMachines struct {
	Dir string
	// SSHDelay is how long after a boot the server begins to answer.
	SSHDelay time.Duration

	mu      sync.Mutex
	running map[string]*machine
	keys    map[string]ssh.Signer
}

// Home returns a machine's home folder.
func (m *SSHMachines) Home(id string) string { return filepath.Join(m.Dir, id) }

// Boot implements [Machines].
func (m *SSHMachines) Boot(spec MachineSpec) (Login, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.running == nil {
		m.running, m.keys = map[string]*machine{}, map[string]ssh.Signer{}
	}
	if m.keys[spec.ID] == nil || spec.Ephemeral {
		_, private, err := ed25519.GenerateKey(nil)
		if err != nil {
			return Login{}, err
		}
		if m.keys[spec.ID], err = ssh.NewSignerFromKey(private); err != nil {
			return Login{}, err
		}
	}
	home := m.Home(spec.ID)
	if err := errors.Join(spec.LayOut(home), furnish(home, spec)); err != nil {
		return Login{}, err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return Login{}, err
	}

	ctx, powerOff := context.WithCancel(context.Background())
	box := &machine{
		home: home, password: rand.Text(), tag: "SNIPE_SANDBOX_BOOT=" + rand.Text(),
		hostKey: m.keys[spec.ID], answersAt: time.Now().Add(m.SSHDelay), powerOff: powerOff,
		boot: rand.Text(), user: cmp.Or(spec.User, "root"), authorized: spec.Authorized,
	}
	if err := box.startScript(ctx, spec); err != nil {
		powerOff()
		return Login{}, errors.Join(err, listener.Close())
	}
	m.running[spec.ID] = box
	go box.serve(ctx, listener)
	go func() {
		for clock.Sleep(ctx, 50*time.Millisecond) == nil {
			if os.Remove(filepath.Join(home, haltFile)) == nil {
				spec.ShutDown()
			}
		}
	}()
	return Login{Port: listener.Addr().(*net.TCPAddr).Port, Password: box.password}, nil //nolint:forcetypeassert // it listens on TCP
}

// startScript starts the market's script and does not wait, since the script may call the market.
// As in a container, it has the image's PATH, with conda, and logins do not.
func (m *machine) startScript(ctx context.Context, spec MachineSpec) error {
	if spec.OnStart == "" {
		return nil
	}
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", spec.OnStart)
	cmd.Dir, cmd.SysProcAttr = m.home, proc.NewSession()
	cmd.Env = append(m.environment(imagePath(m.home)), spec.Env...)
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // a market takes no notice of how it ends
	return nil
}

// Halt implements [Machines].
func (m *SSHMachines) Halt(id string) {
	m.mu.Lock()
	box := m.running[id]
	delete(m.running, id)
	m.mu.Unlock()
	if box != nil {
		box.powerOff()
		(&proc.Tree{Tag: box.tag}).End(0)
	}
}

// Erase implements [Machines].
func (m *SSHMachines) Erase(id string) { _ = os.RemoveAll(m.Home(id)) } // it is in a temporary folder

// ChangeHostKey gives a machine a new key from its next boot, as a change of image does.
func (m *SSHMachines) ChangeHostKey(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.keys, id)
}
