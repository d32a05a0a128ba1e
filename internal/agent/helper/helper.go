package helper

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/agent/poll"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/agent/runner"
	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/internal/base/diskspace"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Main runs the agent or one of its helpers. args follow [Word].
func Main(ctx context.Context, system host.System, args []string, stdin io.Reader, stdout, stderr io.Writer) error {
	var c protocol.Call
	if len(args) != 2 || json.Unmarshal([]byte(args[1]), &c) != nil {
		return errors.New("the agent is started by snipe itself, on the GPU machine")
	}
	if c.Protocol != protocol.Version {
		return fmt.Errorf("the agent speaks protocol %d and the controller %d: use the same release for both", protocol.Version, c.Protocol)
	}
	if c.Root = cmp.Or(c.Root, ".snipe"); !filepath.IsAbs(c.Root) {
		c.Root = filepath.Join(system.Home, c.Root)
	}
	h := helper{System: system, Call: c, folder: protocol.FolderOf(c.Root, c.Folder), stdin: stdin, stdout: stdout}
	if err := h.folder.CheckProtocol(); err != nil {
		return err
	}
	return h.serve(ctx, protocol.Verb(args[0]), stderr)
}

func (h helper) serve(ctx context.Context, v protocol.Verb, stderr io.Writer) error {
	switch v {
	case protocol.VerbHello:
		return h.hello()
	case protocol.VerbStart:
		return h.start(ctx)
	case protocol.VerbLive:
		return runner.Live(ctx, h.System, h.folder, h.Batch, slog.New(slog.NewTextHandler(stderr, nil)))
	case protocol.VerbFollow:
		return h.follow(ctx)
	case protocol.VerbAsk:
		return h.reply(h.ask())
	case protocol.VerbStage:
		return h.reply(h.stage())
	case protocol.VerbExec:
		return h.reply(h.exec(ctx))
	case protocol.VerbSurvey:
		return h.survey(ctx)
	case protocol.VerbUsage:
		return h.reply(h.Lab.Usage(h.Days), nil)
	case protocol.VerbRest:
		return h.reply(protocol.Rest{Boot: h.Boot, Resting: h.Lab.Resting(ctx, h.Within)}, nil)
	case protocol.VerbLimits:
		return h.setLimits()
	case protocol.VerbLeave:
		return os.RemoveAll(h.folder.Path(protocol.LeaseFile))
	case protocol.VerbUnpack:
		return h.reply(h.unpack())
	case protocol.VerbKey:
		return h.giveKey()
	case protocol.VerbRelay:
		return jobshell.ServeRelay(h.folder, h.stdin, h.stdout)
	case protocol.VerbReap:
		return jobshell.ServeShell()
	case protocol.VerbPack:
		return h.pack()
	case protocol.VerbNVML:
		return gpu.ServeNVML(h.stdin, h.stdout)
	}
	return fmt.Errorf("unknown call %q", v)
}

type helper struct {
	host.System
	protocol.Call
	folder protocol.Folder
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
	facts := protocol.Facts{Home: h.Home, Hostname: h.Hostname, Boot: h.Boot, DataDir: protocol.Resolve(h.Home, h.Home, h.Path)}
	facts.Awake = h.Folder != "" && !h.Batch && h.awake() && !h.folder.MayBeOwners()
	if !protocol.Exists(facts.DataDir) {
		facts.DataDir = h.Home
	}
	facts.NeedsKey, facts.Free = h.Folder != "" && h.needsKey(), -1
	if free, known := diskspace.Free(facts.DataDir); known {
		facts.Free = free
	}
	return h.reply(facts, nil)
}

func (h helper) awake() bool { return h.folder.Asleep(h.Boot) || h.folder.Alive() }

func (h helper) survey(ctx context.Context) error {
	var reply protocol.SurveyReply
	var err error
	if reply.Survey, err = h.Lab.Survey(ctx, h.Idleness); err != nil {
		reply.Problem = msg.From(err)
	}
	return h.reply(reply, nil)
}

func (h helper) ask() (first bool, err error) {
	if h.Request == protocol.Stop && !protocol.Exists(string(h.folder)) {
		return false, nil
	}
	if first, err = h.folder.Ask(h.Request); h.Request == protocol.Stop && h.Batch {
		// Whatever the scheduler does now, no agent starts here again.
		err = errors.Join(err, os.RemoveAll(h.folder.Path(protocol.SpecFile)))
	}
	return first, err
}

// start starts the agent, unless one was started for this attempt before.
func (h helper) start(ctx context.Context) error {
	var spec protocol.Spec
	if err := json.NewDecoder(h.stdin).Decode(&spec); err != nil || h.folder.Started() {
		return err
	}
	if err := errors.Join(h.folder.LayOut(spec), protocol.Touch(h.folder.Path(protocol.LeaseFile), h.Now())); err != nil {
		return err
	}
	if err := h.launch(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	for pace := poll.NewPace(); !h.folder.Started(); {
		if pace.Wait(ctx) != nil {
			return errors.Join(fmt.Errorf("the agent did not start: %s", h.lastWords()), os.RemoveAll(h.folder.Path(protocol.SpecFile)), os.RemoveAll(h.folder.Path(protocol.KeyFile)))
		}
	}
	return nil
}

func (h helper) launch() error {
	log, err := os.OpenFile(h.folder.Path(protocol.AgentLogFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	return h.Detach(protocol.Call{Verb: protocol.VerbLive, Root: h.Root, Folder: h.Folder}.Args(), log)
}

// lastWords returns the start of the agent's own log, where a crash gives its cause.
func (h helper) lastWords() string {
	data, _ := os.ReadFile(h.folder.Path(protocol.AgentLogFile)) // then it has none
	return strings.TrimSpace(string(data[:min(len(data), 500)]))
}

// leaseKeeper returns a writer that renews the lease while bytes flow: they show that the controller is there.
func (h helper) leaseKeeper() io.Writer {
	var renewed time.Time
	return &transfer.Meter{W: io.Discard, Progress: func(int64) {
		if now := h.Now(); now.Sub(renewed).Abs() >= time.Second {
			renewed = now
			_ = protocol.Touch(h.folder.Path(protocol.LeaseFile), now) // at worst the agent acts alone
		}
	}}
}

func (h helper) setLimits() error {
	data, err := io.ReadAll(h.stdin)
	if err != nil {
		return err
	}
	return atomicfile.Write(h.folder.Path(protocol.NewLimitsFile), data)
}
