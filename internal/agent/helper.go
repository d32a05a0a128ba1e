package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/gpu"
	"github.com/gpu-snipe/snipe/internal/transfer"
)

type verb string

const (
	verbHello  verb = "hello"
	verbStart  verb = "start"
	verbLive   verb = "live"
	verbFollow verb = "follow"
	verbAsk    verb = "ask"
	verbLeave  verb = "leave"
	verbUnpack verb = "unpack"
	verbPack   verb = "pack"
	verbNVML   verb = "nvml"
)

// call is a helper's arguments. They are visible to other users, so secrets go through standard input.
type call struct {
	Verb     verb    `json:"-"`
	Protocol int     `json:"protocol"`
	Attempt  string  `json:"attempt,omitempty"`
	Request  Request `json:"request,omitempty"`
	// Path is relative to Base.
	Base string  `json:"base,omitempty"`
	Path string  `json:"path,omitempty"`
	Keep string  `json:"keep,omitempty"`
	From Offsets `json:"from,omitzero"`
	Peek bool    `json:"peek,omitempty"`
}

func (c call) args() []string {
	c.Protocol = Protocol
	data, _ := json.Marshal(c) // plain fields only
	return []string{string(c.Verb), string(data)}
}

// Facts describe a machine.
type Facts struct {
	Home     string `json:"home"`
	Hostname string `json:"hostname"`
	Boot     string `json:"boot"`
	// DataDir is the data disk, or the home folder if there is none.
	DataDir string `json:"data_dir"`
}

// Resolve makes a user's path absolute on that machine; a relative one is on the data disk.
func (f Facts) Resolve(name string) string { return resolve(f.Home, f.DataDir, name) }

// Main runs the agent or one of its helpers. args follow [Word].
func Main(ctx context.Context, system System, args []string, stdin io.Reader, stdout, stderr io.Writer) error {
	var c call
	if len(args) != 2 || json.Unmarshal([]byte(args[1]), &c) != nil {
		return errors.New("the agent is started by snipe itself, on the GPU machine")
	}
	if c.Protocol != Protocol {
		return fmt.Errorf("the agent speaks protocol %d and the controller %d: use the same release for both", Protocol, c.Protocol)
	}
	h := helper{System: system, call: c, folder: folderOf(system.Home, c.Attempt), stdin: stdin, stdout: stdout}
	switch verb(args[0]) {
	case verbHello:
		return h.hello()
	case verbStart:
		return h.start(ctx)
	case verbLive:
		return live(ctx, system, h.folder, slog.New(slog.NewTextHandler(stderr, nil)))
	case verbFollow:
		return h.follow(ctx)
	case verbAsk:
		first, err := h.folder.ask(c.Request)
		return h.reply(first, err)
	case verbLeave:
		return os.RemoveAll(h.folder.lease())
	case verbUnpack:
		return h.reply(transfer.Receive(io.TeeReader(stdin, h.leaseKeeper()), resolve(h.Home, c.Base, c.Path), c.Keep))
	case verbPack:
		return h.pack()
	case verbNVML:
		return gpu.PrintNVML(stdout)
	}
	return fmt.Errorf("unknown call %q", args[0])
}

type helper struct {
	System
	call
	folder folder
	stdin  io.Reader
	stdout io.Writer
}

func (h helper) reply(value any, err error) error {
	if err != nil {
		return err
	}
	return json.NewEncoder(h.stdout).Encode(value)
}

func (h helper) hello() error {
	facts := Facts{Home: h.Home, Hostname: h.Hostname, Boot: h.Boot, DataDir: filepath.Join(h.Home, h.Path)}
	if !exists(facts.DataDir) {
		facts.DataDir = h.Home
	}
	return h.reply(facts, nil)
}

// start starts the agent, unless one was started for this attempt before.
func (h helper) start(ctx context.Context) error {
	var spec Spec
	if err := json.NewDecoder(h.stdin).Decode(&spec); err != nil || h.folder.started() {
		return err
	}
	if err := errors.Join(h.folder.writeSpec(spec), touch(h.folder.lease(), h.Now())); err != nil {
		return err
	}
	log, err := os.OpenFile(h.folder.agentLog(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	if err := h.Detach(call{Verb: verbLive, Attempt: h.Attempt}.args(), log); err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	for pace := newPace(); !h.folder.started(); {
		if pace.wait(ctx) != nil {
			return errors.Join(fmt.Errorf("the agent did not start: %s", h.lastWords()), os.RemoveAll(h.folder.spec()))
		}
	}
	return nil
}

// lastWords returns the start of the agent's own log, where a crash gives its cause.
func (h helper) lastWords() string {
	data, _ := os.ReadFile(h.folder.agentLog()) // then it has none
	return strings.TrimSpace(string(data[:min(len(data), 500)]))
}

// pack writes nothing if the path does not exist.
func (h helper) pack() error {
	bundle, err := transfer.All(resolve(h.Home, h.Base, h.Path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return bundle.Write(io.MultiWriter(h.stdout, h.leaseKeeper()), nil)
}

// leaseKeeper returns a writer that renews the lease while bytes flow: they show that the controller is there.
func (h helper) leaseKeeper() io.Writer {
	var renewed time.Time
	return &transfer.Meter{W: io.Discard, Progress: func(int64) {
		if now := h.Now(); now.Sub(renewed).Abs() >= time.Second {
			renewed = now
			_ = touch(h.folder.lease(), now) // at worst the agent acts alone
		}
	}}
}
