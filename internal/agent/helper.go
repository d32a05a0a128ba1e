package agent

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

	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/base/diskspace"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/base/staging"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/msg"
)

type verb string

const (
	verbHello  verb = "hello"
	verbStart  verb = "start"
	verbLive   verb = "live"
	verbFollow verb = "follow"
	verbAsk    verb = "ask"
	verbLimits verb = "limits"
	verbLeave  verb = "leave"
	verbUnpack verb = "unpack"
	verbPack   verb = "pack"
	verbStage  verb = "stage"
	verbExec   verb = "exec"
	verbSurvey verb = "survey"
	verbUsage  verb = "usage"
	verbRest   verb = "rest"
	verbKey    verb = "key"
	verbRelay  verb = "relay"
	verbReap   verb = "reap"
	verbNVML   verb = "nvml"
)

// call is a helper's arguments. They are visible to other users, so secrets go through standard input.
type call struct {
	Verb     verb `json:"-"`
	Protocol int  `json:"protocol"`
	// Root holds the folders, by default ~/.snipe. It is absolute, or relative to the home folder.
	Root   string `json:"root,omitempty"`
	Folder string `json:"folder,omitempty"`
	// Batch is set where the agent runs on another node, so that its life cannot be seen from here.
	Batch   bool    `json:"batch,omitempty"`
	Request Request `json:"request,omitempty"`
	// Path is relative to Base.
	Base string `json:"base,omitempty"`
	Path string `json:"path,omitempty"`
	// Keep are the job's --checkpoint and --output, whose files on the machine win over those that are sent.
	Keep []string `json:"keep,omitempty"`
	// Bytes is the size of what is sent, and Run is the run whose results are asked for.
	Bytes    int64         `json:"bytes,omitempty"`
	Run      string        `json:"run,omitempty"`
	From     Offsets       `json:"from,omitzero"`
	Peek     bool          `json:"peek,omitempty"`
	Beat     time.Duration `json:"beat,omitempty"`
	Idleness gpu.Idleness  `json:"idleness,omitzero"`
	Days     int           `json:"days,omitempty"`
	Within   time.Duration `json:"within,omitempty"`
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
	// Awake is set if this boot is still the attempt's: its agent runs, or is about to.
	Awake bool `json:"awake,omitempty"`
	// NeedsKey is set if its agent has woken, and cannot read its secrets.
	NeedsKey bool `json:"needs_key,omitempty"`
	// DataDir is the data disk, or the home folder if there is none. Free is the room there, or -1 if that is not known.
	DataDir string `json:"data_dir"`
	Free    int64  `json:"free"`
}

// Rest says whether a shared machine is at rest, as [lab.Machine.Resting] means it, and in which boot.
type Rest struct {
	Boot    string `json:"boot"`
	Resting bool   `json:"resting"`
}

// Resolve makes a user's path absolute on that machine; a relative one is on the data disk.
func (f Facts) Resolve(name string) string { return resolve(f.Home, f.DataDir, name) }

// LogDir is where jobs' logs go, or "" if there is no data disk for them. No transfer or checkpoint takes a folder of that name.
func (f Facts) LogDir() string {
	if f.DataDir == f.Home {
		return ""
	}
	return f.Resolve(staging.Prefix + "logs")
}

// Main runs the agent or one of its helpers. args follow [Word].
func Main(ctx context.Context, system System, args []string, stdin io.Reader, stdout, stderr io.Writer) error {
	var c call
	if len(args) != 2 || json.Unmarshal([]byte(args[1]), &c) != nil {
		return errors.New("the agent is started by snipe itself, on the GPU machine")
	}
	if c.Protocol != Protocol {
		return fmt.Errorf("the agent speaks protocol %d and the controller %d: use the same release for both", Protocol, c.Protocol)
	}
	if c.Root = cmp.Or(c.Root, ".snipe"); !filepath.IsAbs(c.Root) {
		c.Root = filepath.Join(system.Home, c.Root)
	}
	h := helper{System: system, call: c, folder: folderOf(c.Root, c.Folder), stdin: stdin, stdout: stdout}
	if err := h.folder.checkProtocol(); err != nil {
		return err
	}
	return h.serve(ctx, verb(args[0]), stderr)
}

func (h helper) serve(ctx context.Context, v verb, stderr io.Writer) error {
	switch v {
	case verbHello:
		return h.hello()
	case verbStart:
		return h.start(ctx)
	case verbLive:
		return live(ctx, h.System, h.folder, h.Batch, slog.New(slog.NewTextHandler(stderr, nil)))
	case verbFollow:
		return h.follow(ctx)
	case verbAsk:
		return h.reply(h.ask())
	case verbStage:
		return h.reply(h.stage())
	case verbExec:
		return h.reply(h.exec(ctx))
	case verbSurvey:
		return h.survey(ctx)
	case verbUsage:
		return h.reply(h.Lab.Usage(h.Days), nil)
	case verbRest:
		return h.reply(Rest{Boot: h.Boot, Resting: h.Lab.Resting(ctx, h.Within)}, nil)
	case verbLimits:
		return h.setLimits()
	case verbLeave:
		return os.RemoveAll(h.folder.lease())
	case verbUnpack:
		return h.reply(h.unpack())
	case verbKey:
		return h.giveKey()
	case verbRelay:
		return h.relay()
	case verbReap:
		return serveJobShell()
	case verbPack:
		return h.pack()
	case verbNVML:
		return gpu.ServeNVML(h.stdin, h.stdout)
	}
	return fmt.Errorf("unknown call %q", v)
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
	facts := Facts{Home: h.Home, Hostname: h.Hostname, Boot: h.Boot, DataDir: resolve(h.Home, h.Home, h.Path)}
	facts.Awake = h.Folder != "" && !h.Batch && h.awake() && !h.folder.mayBeOwners()
	if !exists(facts.DataDir) {
		facts.DataDir = h.Home
	}
	facts.NeedsKey, facts.Free = h.Folder != "" && h.needsKey(), -1
	if free, known := diskspace.Free(facts.DataDir); known {
		facts.Free = free
	}
	return h.reply(facts, nil)
}

func (h helper) awake() bool { return h.folder.asleep(h.Boot) || h.folder.alive() }

// surveyReply carries a failure as a message, so that it keeps its language and its exit status.
type surveyReply struct {
	lab.Survey
	Problem *msg.Message `json:"problem,omitempty"`
}

func (h helper) survey(ctx context.Context) error {
	var reply surveyReply
	var err error
	if reply.Survey, err = h.Lab.Survey(ctx, h.Idleness); err != nil {
		reply.Problem = msg.From(err)
	}
	return h.reply(reply, nil)
}

func (h helper) ask() (first bool, err error) {
	if h.Request == Stop && !exists(string(h.folder)) {
		return false, nil
	}
	if first, err = h.folder.ask(h.Request); h.Request == Stop && h.Batch {
		// Whatever the scheduler does now, no agent starts here again.
		err = errors.Join(err, os.RemoveAll(h.folder.spec()))
	}
	return first, err
}

// start starts the agent, unless one was started for this attempt before.
func (h helper) start(ctx context.Context) error {
	var spec Spec
	if err := json.NewDecoder(h.stdin).Decode(&spec); err != nil || h.folder.started() {
		return err
	}
	if err := errors.Join(h.folder.layOut(spec), touch(h.folder.lease(), h.Now())); err != nil {
		return err
	}
	if err := h.launch(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	for pace := newPace(); !h.folder.started(); {
		if pace.wait(ctx) != nil {
			return errors.Join(fmt.Errorf("the agent did not start: %s", h.lastWords()), os.RemoveAll(h.folder.spec()), os.RemoveAll(h.folder.key()))
		}
	}
	return nil
}

func (h helper) launch() error {
	log, err := os.OpenFile(h.folder.agentLog(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	return h.Detach(call{Verb: verbLive, Root: h.Root, Folder: h.Folder}.args(), log)
}

// lastWords returns the start of the agent's own log, where a crash gives its cause.
func (h helper) lastWords() string {
	data, _ := os.ReadFile(h.folder.agentLog()) // then it has none
	return strings.TrimSpace(string(data[:min(len(data), 500)]))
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
