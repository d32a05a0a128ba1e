// Package login keeps the tokens that `snipe login` was given: in a private file, or in the system's keyring.
package login

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/gpu-snipe/snipe/internal/base/statefile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const format = 1

// Login is what is kept for one account.
type Login struct {
	// Provider and BaseURL say whose the token is. It is sent to nobody else.
	Provider string `json:"provider"`
	BaseURL  string `json:"base_url,omitempty"`
	// Token is empty if the keyring has it, as the item Keyring. No item's name is used twice.
	Token   string            `json:"token,omitempty"`
	Keyring string            `json:"keyring,omitempty"`
	Options map[string]string `json:"options,omitempty"`
	// Replaces is the hash of the token that was written in the configuration at the time, if one was.
	Replaces string `json:"replaces,omitempty"`
}

type file struct {
	Version int              `json:"version"`
	Logins  map[string]Login `json:"logins"`
}

// Store is the logins of one state folder.
type Store struct {
	Path    string
	Keyring Keyring
}

// In returns a state folder's store.
func In(stateDir string) Store {
	return Store{Path: filepath.Join(stateDir, "logins.json"), Keyring: systemKeyring}
}

// All returns the logins by account. It does not open the keyring.
func (s Store) All() (map[string]Login, error) {
	var saved file
	if err := statefile.Read(s.Path, format, &saved); msg.NewerStateFile.Is(err) {
		return nil, err
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, msg.LoginsUnusable.With("file", s.Path, "detail", err)
	}
	if saved.Logins == nil {
		saved.Logins = map[string]Login{}
	}
	return saved.Logins, nil
}

// Token returns an account's token, wherever its login has it.
func (s Store) Token(account string, login Login) (string, error) {
	if login.Keyring == "" {
		return login.Token, nil
	}
	token, err := s.Keyring.Get(login.Keyring)
	if err != nil {
		return "", msg.KeyringUnusable.With("account", account, "detail", err)
	}
	return token, nil
}

// Save replaces an account's login.
func (s Store) Save(account string, login Login, inKeyring bool) error {
	if inKeyring {
		login.Keyring = account + "/" + rand.Text()
		if err := s.Keyring.Set(login.Keyring, login.Token); err != nil {
			return msg.KeyringUnusable.With("account", account, "detail", err)
		}
		login.Token = ""
	}
	old, err := s.swap(account, &login)
	if err != nil {
		old = login
	}
	_ = s.dropItem(old) // nothing refers to it, and a keyring that has gone must not prevent a new login
	return err
}

// Remove forgets an account's login.
func (s Store) Remove(account string) error {
	old, err := s.swap(account, nil)
	if err != nil {
		return err
	}
	if err := s.dropItem(old); err != nil {
		return msg.KeyringItemLeft.With("item", old.Keyring, "detail", err)
	}
	return nil
}

func (s Store) dropItem(login Login) error {
	if login.Keyring == "" {
		return nil
	}
	return s.Keyring.Delete(login.Keyring)
}

// swap puts a login, or none, in the place of an account's. It takes turns with other processes.
func (s Store) swap(account string, login *Login) (old Login, err error) {
	unwritable := func(err error) error { return msg.LedgerUnusable.With("dir", filepath.Dir(s.Path), "detail", err) }
	lock := flock.New(s.Path + ".lock")
	if err = os.MkdirAll(filepath.Dir(s.Path), 0o700); err == nil {
		err = lock.Lock()
	}
	if err != nil {
		return old, unwritable(err)
	}
	defer lock.Close()

	logins, err := s.All()
	if err != nil {
		return old, err
	}
	old = logins[account]
	delete(logins, account)
	if login != nil {
		logins[account] = *login
	}
	if err := statefile.Write(s.Path, file{format, logins}); err != nil {
		return old, unwritable(err)
	}
	return old, nil
}
