package jobshell

import (
	"os"
	"path/filepath"

	"github.com/gpu-snipe/snipe/internal/agent/background"
	"github.com/gpu-snipe/snipe/internal/agent/profile"
)

// Shell is what a job gets from its user's login.
type Shell struct {
	// Dir is a private folder that lasts as long as the job.
	Dir string
	// Env is the environment that the job's shell starts with.
	Env []string
	// Profile is the shell lines that restore the rest of the login, and Conda those that make activation work.
	Profile, Conda string

	// Login is nil on a simulated machine.
	Login *profile.Login
}

func (s Shell) launches() background.Launches {
	return background.Launches(filepath.Join(s.Dir, "launches"))
}

// Close ends the login, and deletes the folder.
func (s Shell) Close() {
	if s.Login != nil {
		s.Login.Close()
		_ = os.RemoveAll(s.Dir) // the next job clears it too
	}
}
