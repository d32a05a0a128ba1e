package ledger

import (
	"encoding/json"
	"os"

	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/provider"
)

// LoginName is the file in a run's private folder that says how to log in to its live machine.
// It may hold the machine's password, so it is no part of the database, and [Ledger.Save] deletes it when the lease ends.
const LoginName = "login.json"

type loginFile struct {
	Lease    int    `json:"lease"`
	User     string `json:"user"`
	Host     string `json:"host"`
	Port     int    `json:"port"`
	Password string `json:"password,omitempty"`
}

// SaveLogin remembers how to log in to the machine of a run's live lease. Only the holder of the run's lock may call it.
func (f Files) SaveLogin(run string, lease int, login provider.Login) error {
	data, err := json.Marshal(loginFile{lease, login.User, login.Host, login.Port, string(login.Password)}) //nolint:gosec // only its owner can read the file
	if err != nil {
		return err
	}
	return atomicfile.Write(f.path(run, LoginName), data)
}

// Login returns what SaveLogin has kept for that lease. A failure is a miss.
func (f Files) Login(run string, lease int) (provider.Login, bool) {
	var file loginFile
	data, err := os.ReadFile(f.path(run, LoginName))
	if err != nil || json.Unmarshal(data, &file) != nil || file.Lease != lease {
		return provider.Login{}, false
	}
	return provider.Login{User: file.User, Host: file.Host, Port: file.Port, Password: provider.Secret(file.Password)}, true
}

// dropLogin is tried again at each save of a run that has no live lease.
func (f Files) dropLogin(run string) { _ = os.Remove(f.path(run, LoginName)) }
