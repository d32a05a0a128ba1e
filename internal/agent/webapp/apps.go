package webapp

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gpu-snipe/snipe/internal/base/shell"
)

// app is what differs between the servers.
type app interface {
	// command returns the shell lines that replace the shell by the server, or exit with [notInstalled]. It may put files in dir.
	command(request Request, server Server, dir string) (string, error)
	// probe is a path that answers once the server is ready.
	probe() string
	// takesToken is set if that path must be refused to those who lack the token.
	takesToken() bool
	// pipPackage installs it.
	pipPackage() string
}

// notInstalled is a shell's status for a command that it cannot find.
const notInstalled = 127

var apps = map[Name]app{Jupyter: jupyter{}, TensorBoard: tensorBoard{}}

type jupyter struct{}

func (jupyter) probe() string      { return "/api/status" }
func (jupyter) takesToken() bool   { return true }
func (jupyter) pipPackage() string { return "jupyterlab" }

// command names a private configuration. That keeps the token out of the arguments, which other users can read,
// and takes the place of the image's own, which often has no token and listens everywhere.
func (jupyter) command(request Request, server Server, dir string) (string, error) {
	settings := map[string]any{"token": server.Token, "password": "", "base_url": "/", "port_retries": 0, "certfile": "", "keyfile": ""}
	config, _ := json.Marshal(map[string]any{ // plain values only
		"ServerApp": settings, "NotebookApp": settings, "IdentityProvider": map[string]any{"token": server.Token},
	})
	file := filepath.Join(dir, "jupyter.json")
	args := shell.Quote("--config="+file, "--ip=127.0.0.1", "--port="+strconv.Itoa(server.Port), "--no-browser", "--allow-root", "--notebook-dir="+request.Dir)
	const first = `for program in jupyter-lab jupyter-notebook jupyter-server; do if command -v $program >/dev/null; then exec $program %s; fi; done; exit %d`
	return fmt.Sprintf(first, args, notInstalled), os.WriteFile(file, config, 0o600)
}

type tensorBoard struct{}

func (tensorBoard) probe() string      { return "/" }
func (tensorBoard) takesToken() bool   { return false }
func (tensorBoard) pipPackage() string { return "tensorboard" }

func (tensorBoard) command(request Request, server Server, _ string) (string, error) {
	return "exec " + shell.Quote("tensorboard", "--logdir", request.LogDir, "--host", "127.0.0.1", "--port", strconv.Itoa(server.Port)), nil
}
