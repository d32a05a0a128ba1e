package login

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/zalando/go-keyring"
)

// Keyring holds secrets by name.
type Keyring interface {
	Get(item string) (string, error)
	Set(item, secret string) error
	Delete(item string) error
}

const (
	keyringService = "snipe"
	// keyringTimeout leaves a person time to unlock it.
	keyringTimeout = 30 * time.Second
)

var systemKeyring = &system{}

// system is the operating system's keyring. Each item is read once, since a read may raise a dialog.
type system struct{ read sync.Map }

func (s *system) Get(item string) (string, error) {
	known, _ := s.read.Load(item)
	if secret, ok := known.(string); ok {
		return secret, nil
	}
	secret, err := ask(func() (string, error) { return keyring.Get(keyringService, item) })
	if err == nil {
		s.read.Store(item, secret)
	}
	return secret, err
}

func (*system) Set(item, secret string) error {
	_, err := ask(func() (string, error) { return "", keyring.Set(keyringService, item, secret) })
	return err
}

func (*system) Delete(item string) error {
	_, err := ask(func() (string, error) { return "", keyring.Delete(keyringService, item) })
	if errors.Is(err, keyring.ErrNotFound) {
		return nil
	}
	return err
}

func ask(call func() (string, error)) (string, error) {
	if runtime.GOOS != "darwin" && runtime.GOOS != "windows" && !hasSessionBus() { // without a session bus, the library would start one
		return "", errors.New("there is no desktop session")
	}
	return within(keyringTimeout, call)
}

func hasSessionBus() bool {
	_, err := os.Stat(fmt.Sprintf("/run/user/%d/bus", os.Getuid()))
	return err == nil || os.Getenv("DBUS_SESSION_BUS_ADDRESS") != ""
}

// within abandons a call that takes too long: the library waits for ever on a dialog that nobody sees.
func within(timeout time.Duration, call func() (string, error)) (string, error) {
	var secret string
	done := make(chan error, 1)
	go func() {
		var err error
		secret, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return secret, err
	case <-time.After(timeout):
		return "", errors.New("it does not answer, and may be locked")
	}
}
