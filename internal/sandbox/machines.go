package sandbox

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
)

// Machines are what a market's instances run on.
// A market calls these methods with its lock held, so they must not wait for it.
type Machines interface {
	Boot(MachineSpec) (Login, error)
	// Halt ends the machine's processes and keeps its disk.
	Halt(id string)
	Erase(id string)
}

// MachineSpec is one boot of an instance.
type MachineSpec struct {
	ID        string
	Model     string
	GPUs      int
	MemoryMiB int
	Cards     CardFault
	// OnStart is a script that the market runs at this boot, with the variables Env, which logins lack.
	OnStart string
	Env     []string
	// User is who may log in; root by default.
	User string
	// Ephemeral is set if each boot begins with a new host key, and a home folder that has only Volume.
	Ephemeral bool
	Volume    string
	// Files are the machine's outside its home folder, which is its root folder too.
	Files map[string]string
	// Authorized says whether a key, as in authorized_keys and without a comment, may log in.
	// It is nil for a machine that takes a password. Like ShutDown, it waits for the market's lock.
	Authorized func(publicKey string) bool
	// ShutDown tells the market that the machine stopped itself from inside.
	ShutDown func()
}

// LayOut readies a home folder for this boot.
func (spec MachineSpec) LayOut(home string) error {
	var errs []error
	entries, _ := os.ReadDir(home) // there is none at the first boot
	for _, entry := range entries {
		if spec.Ephemeral && entry.Name() != spec.Volume {
			errs = append(errs, os.RemoveAll(filepath.Join(home, entry.Name())))
		}
	}
	errs = append(errs, os.MkdirAll(filepath.Join(home, spec.Volume), 0o700))
	for name, content := range spec.Files {
		path := filepath.Join(home, name)
		errs = append(errs, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
	}
	return errors.Join(errs...)
}

// Login differs at each boot.
type Login struct {
	Port     int
	Password string
}

// NoMachines boots instances that nothing can log in to, for tests of the market alone.
type NoMachines struct {
	boots      atomic.Int32
	authorized sync.Map // id → MachineSpec.Authorized
}

// Admits reports whether a key could log in to an instance's latest boot.
func (m *NoMachines) Admits(id, publicKey string) bool {
	stored, _ := m.authorized.Load(id)
	authorized, _ := stored.(func(string) bool)
	return authorized != nil && authorized(publicKey)
}

// Boot implements [Machines].
func (m *NoMachines) Boot(spec MachineSpec) (Login, error) {
	m.authorized.Store(spec.ID, spec.Authorized)
	return Login{Port: 30000 + int(m.boots.Add(1)), Password: rand.Text()}, nil
}

// Halt implements [Machines].
func (*NoMachines) Halt(string) {}

// Erase implements [Machines].
func (*NoMachines) Erase(string) {}

// sameKey reports whether a line of authorized_keys, which may have a comment, is that key, which has none.
func sameKey(line, publicKey string) bool { return strings.HasPrefix(line+" ", publicKey+" ") }
