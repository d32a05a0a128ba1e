package osservice

import (
	"os"
	"path/filepath"

	"github.com/gpu-snipe/snipe/internal/base/statefile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// environmentVariable names the file of variables, in a process that the service started.
	environmentVariable = "SNIPE_SERVICE_FILE"
	environmentFormat   = 1
)

// environment is the private file of variables.
type environment struct {
	Version int               `json:"version"`
	Values  map[string]string `json:"values"`
	// Extra are the names that were asked for with --env, which the next installation keeps too.
	Extra []string `json:"extra,omitempty"`
}

func readEnvironment(path string) (environment, error) {
	var saved environment
	if err := statefile.Read(path, environmentFormat, &saved); msg.NewerStateFile.Is(err) {
		return environment{}, err
	} else if err != nil {
		return environment{}, msg.ServiceFileUnusable.With("file", path, "detail", err)
	}
	return saved, nil
}

func (e environment) write(path string) error {
	if err := statefile.Write(path, e); err != nil {
		return msg.LedgerUnusable.With("dir", filepath.Dir(path), "detail", err)
	}
	return nil
}

// restoreEnvironment does nothing for a daemon that was started by hand, which has its own shell's variables.
func restoreEnvironment() error {
	path := os.Getenv(environmentVariable)
	if path == "" {
		return nil
	}
	saved, err := readEnvironment(path)
	if err != nil {
		return err
	}
	// An agent's socket often goes with the login that it came from, and some managers bring their own.
	const agent = "SSH_AUTH_SOCK"
	if _, err := os.Stat(saved.Values[agent]); err != nil && os.Getenv(agent) != "" {
		delete(saved.Values, agent)
	}
	for name, value := range saved.Values {
		if err := os.Setenv(name, value); err != nil {
			return msg.ServiceFileUnusable.With("file", path, "detail", err)
		}
	}
	return os.Unsetenv(environmentVariable)
}
