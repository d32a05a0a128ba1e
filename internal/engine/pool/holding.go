package pool

import (
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/inputs"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// placement is the pool's side of one lease with its attempt. A market has one kind, and shared servers and clusters another.
type placement interface {
	holding() *holding
	// next returns the step for the states that the lease and the attempt are in.
	next() stepFunc
	// onEvent sees each of the agent's events before it is recorded, and afterUpdate each update once it has been.
	onEvent(event.Event)
	afterUpdate(ctx context.Context, client agent.Client, update protocol.Update)
	// afterFeed is called when the feed has ended. gone is set if that is because the agent no longer runs.
	afterFeed(ctx context.Context, feed *attempt.Feed, gone error) error
	// detach leaves the job to the agent, and says so.
	detach(ctx context.Context)
	// letGo gives the connection up.
	letGo()
}

// holding is what every placement has and does.
type holding struct {
	*session
	lease   *model.Lease
	attempt *model.Attempt
	contact *lease.Contact
	keeper  *lease.Keeper
}

func (h *holding) attached() bool { return h.contact.Attached(h.env.Now()) }

// send sends the job's files. staged is the data that the machine fetches from the store instead.
func (h *holding) send(ctx context.Context, here bool, staged []inputs.Data) error {
	return h.work.Uploads.Send(ctx, h.keeper, lease.SSHTimeout, h.attempt.Dir, here, staged)
}

// markRunning is for a job that has been told to begin.
func (h *holding) markRunning() {
	if !h.contact.Heard.IsZero() { // without a sign of the agent, an earlier process may have said go long ago
		h.contact.SawWorking(h.env.Now())
	}
	h.log.MoveAttempt(model.Running)
	h.log.Commit()
}

// collect brings the output home, and returns why it is not here, if it should be.
func (h *holding) collect(ctx context.Context) (undelivered *msg.Message) {
	if post, told := PostOf(h.run); told {
		h.workload.Settle(ctx, post, h.keeper)
	}
	if h.hasOutputToFetch() {
		undelivered = h.work.Results.Collect(ctx, h.keeper, h.attempt)
	}
	if undelivered == nil && ctx.Err() == nil {
		h.work.Results.NoteCollected(h.attempt)
	}
	return undelivered
}

// takeOver tells the agent that this process will tell the chat and end the bill. If the agent does not get that, it does both itself.
// It reports whether this process is to tell the chat, and whether the machine was found off.
func (h *holding) takeOver(ctx context.Context) (tell, off bool) {
	var first bool
	err := h.keeper.Call(ctx, 10*time.Second, func(client agent.Client) (err error) {
		first, err = client.TakeOver(ctx, h.attempt.Number)
		return err
	})
	_, off = errors.AsType[step.MachineOff](err)
	return first || err != nil && h.attached(), off
}

// delivered returns the outcome of a job whose output may not have come home.
func delivered(outcome model.Outcome, undelivered *msg.Message) model.Outcome {
	if undelivered != nil && outcome.Status == 0 {
		return model.Outcome{Status: msg.StatusFailed, Reason: undelivered}
	}
	return outcome
}

// sayLeaving tells an agent not to wait for this process. One that does not hear of it notices within half a minute.
func sayLeaving(ctx context.Context, client agent.Client) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_ = client.Leave(ctx)
}
