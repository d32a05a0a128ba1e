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
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/guard"
	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/agent/runner"
	"github.com/gpu-snipe/snipe/internal/base/diskspace"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/base/multiplex"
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
	c.Root = cmp.Or(c.Root, ".snipe")
	if !filepath.IsAbs(c.Root) {
		c.Root = filepath.Join(system.Home, c.Root)
	}
	h := helper{System: system, Call: c, folder: protocol.FolderOf(c.Root, c.Folder), stdin: stdin, stdout: stdout}
	if err := h.folder.CheckProtocol(); err != nil {
		return err
	}
	return h.serve(ctx, protocol.Verb(args[0]), stderr)
}

// serve runs one of the agent's own processes, or else answers the controller.
func (h helper) serve(ctx context.Context, v protocol.Verb, stderr io.Writer) error {
	log := slog.New(slog.NewTextHandler(stderr, nil))
	switch v {
	case protocol.VerbServe:
		return h.takeCalls(ctx)
	case protocol.VerbTunnel:
		return h.takeTunnelCalls(ctx)
	case protocol.VerbGuard:
		return guard.Serve(h.System, h.Root, h.readKey(), log)
	case protocol.VerbRun:
		return runner.OnRental(ctx, h.System, h.folder, h.readKey(), log)
	case protocol.VerbLive:
		return runner.OnShared(ctx, h.System, h.folder, h.Batch, log)
	case protocol.VerbRelay:
		return jobshell.ServeRelay(h.jobFolder(), h.stdin, h.stdout)
	case protocol.VerbReap:
		return jobshell.ServeShell(h.jobFolder())
	case protocol.VerbNVML:
		return gpu.ServeNVML(h.stdin, h.stdout)
	}
	return h.answer(ctx, v)
}

// takeCalls answers each call in this process. A call goes on when its connection breaks: a job that is being started must not be half started.
func (h helper) takeCalls(ctx context.Context) error {
	if _, err := fmt.Fprintln(h.stdout, protocol.Ready); err != nil {
		return err
	}
	multiplex.Serve(ctx, h.stdin, h.stdout, func(args []string, stdin io.Reader, stdout io.Writer) error {
		return Main(ctx, h.System, args, stdin, stdout, io.Discard)
	})
	return nil
}

func (h helper) answer(ctx context.Context, v protocol.Verb) error {
	switch v {
	case protocol.VerbHello:
		return h.hello()
	case protocol.VerbStart:
		return h.start(ctx)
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
		return h.setLimits(ctx)
	case protocol.VerbExtend:
		return h.extend(ctx)
	case protocol.VerbLeave:
		return os.RemoveAll(h.folder.Path(protocol.LeaseFile))
	case protocol.VerbVacate:
		return h.reply(h.vacate(ctx))
	case protocol.VerbReport:
		return h.reply(h.guard().Report(), nil)
	case protocol.VerbHandOut:
		return h.reply(h.handOut())
	case protocol.VerbKey:
		return h.giveKey()
	}
	return h.answerAboutFiles(ctx, v)
}

func (h helper) answerAboutFiles(ctx context.Context, v protocol.Verb) error {
	switch v {
	case protocol.VerbUnpack:
		return h.reply(h.unpack())
	case protocol.VerbUpdate:
		return h.update(ctx)
	case protocol.VerbTidy:
		return h.reply(h.tidy())
	case protocol.VerbPack:
		return h.pack()
	}
	return h.answerPerson(ctx, v)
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
	facts.Awake = h.Folder != "" && !h.Batch && h.bootIsAttempts()
	if !protocol.Exists(facts.DataDir) {
		facts.DataDir = h.Home
	}
	facts.NeedsKey, facts.Free = h.Folder != "" && h.needsKey(), -1
	if free, known := diskspace.Free(facts.DataDir); known {
		facts.Free = free
	}
	return h.reply(facts, nil)
}

func (h helper) survey(ctx context.Context) error {
	var reply protocol.SurveyReply
	var err error
	reply.Survey, err = h.Lab.Survey(ctx, h.Idleness)
	if err != nil {
		reply.Problem = msg.From(err)
	}
	return h.reply(reply, nil)
}

func (h helper) ask() (first bool, err error) {
	if h.Request == protocol.Stop && !protocol.Exists(string(h.folder)) {
		return false, nil
	}
	first, err = h.jobFolder().Ask(h.Request)
	if h.Request == protocol.Stop && h.Batch && h.Trial == "" {
		// Whatever the scheduler does now, no agent starts here again.
		err = errors.Join(err, os.RemoveAll(h.folder.Path(protocol.SpecFile)))
	}
	return first, err
}

// presence returns a writer that keeps the controller's heartbeat while bytes flow: they show that it is there.
func (h helper) presence() io.Writer {
	var renewed time.Time
	return &transfer.Meter{W: io.Discard, Progress: func(int64) {
		if now := h.Now(); now.Sub(renewed).Abs() >= time.Second {
			renewed = now
			// Best effort: if this fails, the runner takes the controller for gone.
			_ = protocol.Touch(h.folder.Path(protocol.LeaseFile), now)
		}
	}}
}
