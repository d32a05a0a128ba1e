package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/provider"
)

// Link runs the agent's executable on one machine.
type Link interface {
	// Call runs [Main] there. If it ran and failed, the error is a [*CallError];
	// any other error is the link's, and says nothing about the machine.
	Call(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error
	Close() error
}

// Caller asks one machine again and again, but not concurrently.
type Caller struct {
	Reach func(context.Context) (Link, error)
	link  Link
}

// Ask calls the machine, on the connection of the last call if that went well.
func (c *Caller) Ask(ctx context.Context, call func(Client) error) error {
	if c.link == nil {
		link, err := c.Reach(ctx)
		if err != nil {
			return err
		}
		c.link = link
	}
	err := call(Client{Link: c.link})
	if err != nil {
		c.HangUp()
	}
	return err
}

// HangUp closes the connection, if there is one.
func (c *Caller) HangUp() {
	if c.link != nil {
		_ = c.link.Close() // it may be broken already
		c.link = nil
	}
}

// CallError is a permanent failure on the machine, which a new connection will not mend.
type CallError struct{ Detail string }

func (e *CallError) Error() string { return e.Detail }

// Client is the controller's side of one attempt. Every call may be repeated.
type Client struct {
	Link Link
	// Root may be empty for the usual one.
	Root, Folder string
	// Trial, if set, names the folder of one of that attempt's trials, which is then the one that is followed and asked.
	Trial string
	// Batch is set for a batch job, whose scheduler is asked about it every Beat.
	Batch bool
	Beat  time.Duration
}

func (c Client) address(request protocol.Call) []string {
	request.Root, request.Folder, request.Trial, request.Batch, request.Beat = c.Root, c.Folder, c.Trial, c.Batch, c.Beat
	return request.Args()
}

const callTime = time.Minute

func (c Client) run(ctx context.Context, request protocol.Call, stdin io.Reader, reply any) error {
	var out bytes.Buffer
	err := c.Link.Call(ctx, c.address(request), stdin, &out)
	if err != nil || reply == nil {
		return err
	}
	return json.Unmarshal(out.Bytes(), reply)
}

func (c Client) runBriefly(ctx context.Context, request protocol.Call, stdin []byte, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	return c.run(ctx, request, bytes.NewReader(stdin), reply)
}

// Hello returns the machine's facts. dataDir is where, under the home folder, a data disk may be.
func (c Client) Hello(ctx context.Context, dataDir string) (facts protocol.Facts, err error) {
	err = c.runBriefly(ctx, protocol.Call{Verb: protocol.VerbHello, Path: dataDir}, nil, &facts)
	return facts, err
}

// Start starts the attempt's agent, if that has not been done.
func (c Client) Start(ctx context.Context, spec protocol.Spec) error {
	spec.Protocol = protocol.Version
	return c.post(ctx, protocol.VerbStart, spec, nil)
}

func (c Client) post(ctx context.Context, v protocol.Verb, body, reply any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return c.runBriefly(ctx, protocol.Call{Verb: v}, data, reply)
}

// Stage prepares the folder for an agent that a scheduler will start.
func (c Client) Stage(ctx context.Context, spec protocol.Spec) (staged protocol.Staged, err error) {
	spec.Protocol = protocol.Version
	err = c.post(ctx, protocol.VerbStage, spec, &staged)
	return staged, err
}

// Exec runs a shell line.
func (c Client) Exec(ctx context.Context, line protocol.Line) (out provider.Output, err error) {
	err = c.post(ctx, protocol.VerbExec, line, &out)
	return out, err
}

// Survey returns who has which card.
func (c Client) Survey(ctx context.Context, idleness gpu.Idleness) (lab.Survey, error) {
	var reply protocol.SurveyReply
	err := c.runBriefly(ctx, protocol.Call{Verb: protocol.VerbSurvey, Idleness: idleness}, nil, &reply)
	if err != nil || reply.Problem == nil {
		return reply.Survey, err
	}
	return reply.Survey, reply.Problem
}

// Usage returns the last days' GPU-hours.
func (c Client) Usage(ctx context.Context, days int) (uses []lab.Use, err error) {
	err = c.runBriefly(ctx, protocol.Call{Verb: protocol.VerbUsage, Days: days}, nil, &uses)
	return uses, err
}

// Rest reports whether the machine is at rest, and has had no card used within that time.
func (c Client) Rest(ctx context.Context, within time.Duration) (rest protocol.Rest, err error) {
	err = c.runBriefly(ctx, protocol.Call{Verb: protocol.VerbRest, Within: within}, nil, &rest)
	return rest, err
}

// Ask passes a request on.
func (c Client) Ask(ctx context.Context, request protocol.Request) error {
	return c.runBriefly(ctx, protocol.Call{Verb: protocol.VerbAsk, Request: request}, nil, nil)
}

// HandOut changes the backlog of one of a sweep's machines. One that changes nothing works on a read-only link too.
func (c Client) HandOut(ctx context.Context, h protocol.Handout) (receipt protocol.Receipt, err error) {
	data, err := json.Marshal(h)
	if err == nil {
		err = c.runBriefly(ctx, protocol.Call{Verb: protocol.VerbHandOut, Peek: len(h.Add)+len(h.Withdraw)+len(h.Ask) == 0}, data, &receipt)
	}
	return receipt, err
}

// SetLimits tells a running agent what is left.
func (c Client) SetLimits(ctx context.Context, limits protocol.Limits) error {
	return c.post(ctx, protocol.VerbLimits, limits, nil)
}

// Extend tells a running agent of limits that the user has raised. It may be repeated.
func (c Client) Extend(ctx context.Context, extension protocol.Extension) error {
	return c.post(ctx, protocol.VerbExtend, extension, nil)
}

// TakeOver claims the telling of the chat and the stopping of the machine.
// It reports false if the agent, believing itself alone, has claimed them.
func (c Client) TakeOver(ctx context.Context, attempt int) (first bool, err error) {
	err = c.runBriefly(ctx, protocol.Call{Verb: protocol.VerbAsk, Request: protocol.Handover(attempt)}, nil, &first)
	return first, err
}

// Vacate ends the attempt's use of a rented machine, and asks the guard what else is using it.
// If nothing is, the guard takes no new job for a while, so that the caller can stop the machine.
// If something is, the guard stops the machine once it has been idle for long enough.
func (c Client) Vacate(ctx context.Context) (report protocol.Report, err error) {
	err = c.runBriefly(ctx, protocol.Call{Verb: protocol.VerbVacate}, nil, &report)
	return report, err
}

// Report returns what keeps a rented machine on, or nil if it is not a guard's to stop.
func (c Client) Report(ctx context.Context) (report *protocol.Report, err error) {
	err = c.runBriefly(ctx, protocol.Call{Verb: protocol.VerbReport}, nil, &report)
	return report, err
}

// Leave tells the agent not to wait for the controller.
func (c Client) Leave(ctx context.Context) error {
	return c.runBriefly(ctx, protocol.Call{Verb: protocol.VerbLeave}, nil, nil)
}

// GiveKey lets a woken agent read its secrets.
func (c Client) GiveKey(ctx context.Context, key []byte) error {
	return c.runBriefly(ctx, protocol.Call{Verb: protocol.VerbKey}, key, nil)
}

// stream hands a helper's output to read. The link's own failure reaches read as a read error.
func (c Client) stream(ctx context.Context, request protocol.Call, stdin io.Reader, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	r, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.CloseWithError(c.Link.Call(ctx, c.address(request), stdin, w))
	}()
	defer func() {
		cancel()
		_ = r.Close()
		<-done
	}()
	return read(r)
}

// silence is how long a connection may say nothing before it counts as broken.
const silence = 4 * protocol.Beat

var errSilent = fmt.Errorf("no sign of the machine for %v", silence)

// Follow passes updates to handle until it returns true or an error. Meanwhile it keeps up the controller's heartbeat.
func (c Client) Follow(ctx context.Context, from protocol.Offsets, handle func(protocol.Update) (enough bool, err error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pings, w := io.Pipe()
	defer pings.Close()
	var handling, handled atomic.Bool
	go func() {
		defer w.Close()
		for err := error(nil); err == nil; {
			// A controller that is stuck, on a paused terminal say, must not keep the agent waiting for it.
			if !handling.Load() || handled.Swap(false) {
				_, err = w.Write([]byte{'\n'})
			}
			if err == nil {
				err = clock.Sleep(ctx, protocol.Beat)
			}
		}
	}()
	err := c.updates(ctx, protocol.Call{Verb: protocol.VerbFollow, From: from}, pings, func(update protocol.Update) (bool, error) {
		handling.Store(true)
		defer handling.Store(false)
		defer handled.Store(true)
		return handle(update)
	})
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// Peek passes the updates that are there now to handle. The agent does not notice.
func (c Client) Peek(ctx context.Context, from protocol.Offsets, handle func(protocol.Update) (enough bool, err error)) error {
	err := c.updates(ctx, protocol.Call{Verb: protocol.VerbFollow, From: from, Peek: true}, strings.NewReader(""), handle)
	if !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (c Client) updates(ctx context.Context, request protocol.Call, stdin io.Reader, handle func(protocol.Update) (bool, error)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(silence, func() { cancel(errSilent) })
	defer watchdog.Stop()
	return c.stream(ctx, request, stdin, func(r io.Reader) error {
		for decoder := json.NewDecoder(r); ; watchdog.Reset(silence) {
			var update protocol.Update
			err := decoder.Decode(&update)
			if ctx.Err() != nil {
				return context.Cause(ctx)
			} else if err != nil {
				return err
			}
			watchdog.Stop() // a paused terminal is not the machine's silence
			enough, err := handle(update)
			if enough || err != nil {
				return err
			}
		}
	})
}
