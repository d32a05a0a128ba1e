package assistant

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/app/control"
	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (s Server) addSpending(server *mcp.Server) {
	changes := func(name, description string, destroys bool) mcp.Tool {
		return mcp.Tool{Name: name, Description: description, Annotations: &mcp.ToolAnnotations{IdempotentHint: true, DestructiveHint: &destroys}}
	}
	addTool(s, server, changes("start_run", "Spends money. Rent a GPU and run a job, within its budget. Returns the run's id at once.", false), s.startRun)
	addTool(s, server, changes("start_sweep", "Spends money. Run a job for each combination of parameters, within one budget. Returns the sweep's id at once.", false), s.startSweep)
	addTool(s, server, changes("retry", "Spends money. Run a job that has failed again, with the project's files as they are now and a new budget of the same size.", false), s.retry)
	addTool(s, server, changes("extend", "Spends money. Add to the budget or the time of a run that you have started.", false), s.extend)
	addTool(s, server, changes("stop", "End a run or a sweep that you have started, and its bill. Its disk is kept.", true), s.stop)
}

// requestArgument makes a call safe to repeat.
type requestArgument struct {
	RequestID word `json:"request_id,omitempty" jsonschema:"a call with the same arguments is not carried out again; give a new request_id to do the same once more"`
}

type startArguments struct {
	jobArguments
	requestArgument
	Budget word `json:"budget" jsonschema:"the most that it may cost; all of it counts against the allowance until it has ended"`
}

func (s Server) startRun(ctx context.Context, c *call, in startArguments) (any, error) {
	work, err := in.work(c, in.Budget, nil)
	return s.submit(ctx, control.Action{Work: work}, in, err)
}

type startSweepArguments struct {
	startArguments
	sweepArguments
}

func (s Server) startSweep(ctx context.Context, c *call, in startSweepArguments) (any, error) {
	work, err := in.work(c, in.Budget, &in.sweepArguments)
	return s.submit(ctx, control.Action{Work: work}, in, err)
}

type steerArguments struct {
	Run word `json:"run" jsonschema:"the id that the run or the sweep was given"`
}

type retryArguments struct {
	steerArguments
	requestArgument
}

func (s Server) retry(ctx context.Context, c *call, in retryArguments) (any, error) {
	action, err := c.Retry(ctx, string(in.Run))
	return s.submit(ctx, action, in, err)
}

type extendArguments struct {
	retryArguments
	Budget word   `json:"budget,omitempty" jsonschema:"the amount to add"`
	Time   string `json:"time,omitempty" jsonschema:"the time to add to max_time, such as 1h"`
}

func (s Server) extend(ctx context.Context, c *call, in extendArguments) (any, error) {
	var more job.Extension
	var budgetErr, timeErr error
	if in.Budget != "" {
		more.Budget, budgetErr = bidding.ParseMoney(string(in.Budget))
	}
	if in.Time != "" {
		more.Time, timeErr = units.Duration(in.Time)
	}
	action, err := c.Extend(string(in.Run), more)
	return s.submit(ctx, action, in, cmp.Or(budgetErr, timeErr, err))
}

func (s Server) stop(ctx context.Context, _ *call, in steerArguments) (any, error) {
	if in.Run == "" {
		return nil, msg.FlagNeeds.With("flag", "stop", "need", "run")
	}
	return s.handOver(ctx, order{Stop: string(in.Run)})
}

// submit carries an action out, unless there has been an error. The call's arguments identify it.
func (s Server) submit(ctx context.Context, action control.Action, arguments any, err error) (any, error) {
	encoded, encodeErr := json.Marshal(arguments)
	if err = cmp.Or(err, encodeErr); err != nil {
		return nil, err
	}
	action.Request = fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(encoded, "%T", arguments)))
	o := order{Action: action}
	if action.Work != nil {
		o.Private = action.Work.Job.Private
	}
	return s.handOver(ctx, o)
}

// order is what the server hands to another process, over a pipe. It has an action, or a run to stop.
type order struct {
	Action control.Action
	// Private is the part of the action's job that its JSON leaves out.
	Private job.Private
	Stop    string
}

// handOver has a process of its own do the work, since the server ends with the assistant and a hunt or a stop must not.
func (s Server) handOver(ctx context.Context, o order) (any, error) {
	encoded, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), s.Self[0], s.Self[1:]...)
	cmd.Stdin, cmd.SysProcAttr = bytes.NewReader(encoded), proc.NewSession()
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	settled := make(chan control.Result, 1)
	go func() {
		var result control.Result
		if json.NewDecoder(out).Decode(&result) != nil {
			result = control.Result{Refused: true, Message: msg.StartBroke.With()}
		}
		settled <- result
		_ = cmd.Wait() // the ledger has how its run has ended
	}()
	select {
	case result := <-settled:
		return struct {
			ID       string `json:"id,omitempty"`
			Repeated bool   `json:"repeated,omitempty"`
			Text     string `json:"text"`
		}{result.ID, result.Repeated, result.Message.In(msg.English)}, result.Err()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Perform is the process that [Server.Self] starts. It writes the result as soon as that is known, and then drives the run to its end.
// It takes its rights from its own server, and never from the order.
func (s Server) Perform(ctx context.Context, commands <-chan app.Command, in io.Reader, out io.Writer) {
	settled := func(result control.Result) { _ = json.NewEncoder(out).Encode(result) } // the server may have gone
	var o order
	c, err := s.open()
	if err == nil {
		defer c.app.Close()
	}
	if err = cmp.Or(err, json.NewDecoder(in).Decode(&o)); err == nil && s.Allowance == nil {
		err = msg.AllowanceSpent.With()
	}
	if err == nil && o.Stop != "" {
		if err = c.Stop(ctx, o.Stop); err == nil {
			settled(control.Result{Message: msg.ChatStopped.With("run", o.Stop)})
			return
		}
	}
	if err != nil {
		settled(control.Result{Refused: true, Message: msg.From(err)})
		return
	}
	if o.Action.Work != nil {
		o.Action.Work.Job.Private = o.Private
	}
	c.Through(c.Runs().SteeredBy(commands)).Perform(ctx, o.Action, settled)
}
