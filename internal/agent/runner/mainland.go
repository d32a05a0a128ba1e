package runner

import (
	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/agent/mainland"
	"github.com/gpu-snipe/snipe/internal/agent/profile"
)

// mainlandWay returns what --mainland adds to the job's shell. The agent's own traffic does not use that proxy.
func (l *login) mainlandWay(s jobshell.Shell) (script string, variables []string) {
	if !l.spec.Mainland {
		return "", nil
	}
	var env profile.Environment
	if s.Login != nil {
		env = s.Login.Env
	}
	return mainland.Way(l.RootDir, env)
}
