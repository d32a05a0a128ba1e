// Package webapp starts Jupyter and TensorBoard on the GPU machine, on its loopback address, and finds them again.
// They outlive the connection that started them.
package webapp

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Name is a kind of server.
type Name string

// The servers.
const (
	Jupyter     Name = "jupyter"
	TensorBoard Name = "tensorboard"
)

// Request asks for a server in a job's folder. It may hold secrets.
type Request struct {
	App Name   `json:"app"`
	Dir string `json:"dir"`
	// LogDir is what TensorBoard shows. It is relative to Dir, and empty for the one that it shows already, or else Dir.
	LogDir string `json:"log_dir,omitempty"`
	// Setup, Env and Mainland are the job's.
	Setup    string   `json:"setup,omitempty"`
	Env      []string `json:"env,omitempty"`
	Mainland bool     `json:"mainland,omitempty"`
	// Rented is set on a market's machine, whose image has variables of its own.
	Rented bool `json:"rented,omitempty"`
}

// Server is how to reach one that runs.
type Server struct {
	Port int `json:"port"`
	// Token is empty for a server that takes none.
	Token string `json:"token,omitempty"`
}

// Reply answers a [Request].
type Reply struct {
	Server
	Problem *msg.Message `json:"problem,omitempty"`
}

// record is what is on disk of the last server that was started.
type record struct {
	Server
	Process host.Process `json:"process"`
	Boot    string       `json:"boot"`
	LogDir  string       `json:"log_dir"`
}

// Slot is the place of one kind of server for one job's folder. It is locked until it is closed.
type Slot struct {
	system  host.System
	request Request
	app     app
	// dir is private, because its files have the token.
	dir  string
	lock *flock.Flock
	last record
}

// Open locks a slot. root is the agent's folder, which the servers of a lab may share.
func Open(system host.System, root string, request Request) (*Slot, error) {
	s := &Slot{system: system, request: request, app: apps[request.App]}
	if s.app == nil {
		return nil, fmt.Errorf("unknown server %q", request.App)
	}
	sum := sha256.Sum256([]byte(system.Hostname + "\x00" + request.Dir))
	s.dir = filepath.Join(root, "apps", fmt.Sprintf("%s-%x", request.App, sum[:6]))
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	s.lock = flock.New(s.path("lock"))
	if err := s.lock.Lock(); err != nil {
		return nil, err
	}
	_ = protocol.ReadJSON(s.path(recordFile), &s.last) // there is none at first
	return s, nil
}

// Close gives the lock up.
func (s *Slot) Close() error { return s.lock.Close() }

const recordFile, logFile = "server.json", "server.log"

func (s *Slot) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Slot) running() bool { return s.last.Boot == s.system.Boot && s.system.Alive(s.last.Process) }

// Stop ends the server and what it has started, and reports whether there was one.
func (s *Slot) Stop() bool {
	const grace = 10 * time.Second
	running := s.running()
	if running {
		(&proc.Tree{Root: s.last.Process.PID}).End(grace)
	}
	return running
}

// Start returns the server once it answers. It starts one unless one runs.
func (s *Slot) Start(ctx context.Context) (Server, error) {
	logDir := cmp.Or(s.last.LogDir, s.request.Dir)
	if s.request.LogDir != "" {
		logDir = protocol.Resolve(s.system.Home, s.request.Dir, s.request.LogDir)
	}
	if logDir != s.last.LogDir {
		s.Stop()
	}
	s.request.LogDir = logDir
	if s.running() {
		return s.last.Server, s.awaitReady(ctx, nil)
	}
	port, err := freePort(ctx)
	if err != nil {
		return Server{}, err
	}
	server := Server{Port: port}
	if s.app.takesToken() {
		server.Token = cmp.Or(s.last.Token, rand.Text()) // the old one keeps an open tab working
	}
	started, err := s.launch(ctx, server)
	if err != nil {
		return Server{}, err
	}
	defer started.login.Close()
	s.last = record{Server: server, Process: started.process, Boot: s.system.Boot, LogDir: logDir}
	if err := protocol.WriteJSON(s.path(recordFile), s.last); err != nil {
		s.Stop()
		return Server{}, err
	}
	return server, s.awaitReady(ctx, started.status)
}

func freePort(ctx context.Context) (int, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close() //nolint:forcetypeassert // it listens on TCP
}

// startTimeout allows for a --setup that installs something, on half a processor.
const startTimeout = 10 * time.Minute

// awaitReady waits for the server to answer. status has its exit status, if this process has started it.
func (s *Slot) awaitReady(ctx context.Context, status <-chan int) error {
	for deadline := time.Now().Add(startTimeout); s.running() && time.Now().Before(deadline); {
		switch answer := s.probe(ctx); {
		case answer == http.StatusOK && s.app.takesToken():
			s.Stop()
			return msg.AppUnprotected.With("app", s.request.App)
		case answer != 0:
			return nil
		}
		if err := clock.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
	if stopped := s.Stop(); !stopped && status != nil && <-status == notInstalled {
		return msg.AppMissing.With("app", s.request.App, "package", s.app.pipPackage(), "log", s.logTail())
	}
	return msg.AppFailed.With("app", s.request.App, "log", s.logTail())
}

// probe returns the status of a request without the token, or 0 if there is no answer.
func (s *Slot) probe(ctx context.Context) int {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint("http://127.0.0.1:", s.last.Port, s.app.probe()), nil)
	if err != nil {
		return 0
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func (s *Slot) logTail() string {
	const most = 1500
	data, _ := os.ReadFile(s.path(logFile)) // it only adds to an error
	text := string(data)
	if s.last.Token != "" {
		text = strings.ReplaceAll(text, s.last.Token, "***")
	}
	return strings.TrimSpace(text[max(len(text)-most, 0):])
}
