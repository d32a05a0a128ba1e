package step

import (
	"context"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
)

// Listener passes an agent's updates to handle, until that has had enough. from says where to go on.
type Listener func(ctx context.Context, client agent.Client, from func() protocol.Offsets, handle Handler) error

// Handler takes one update.
type Handler = func(protocol.Update) (enough bool, err error)

// Follow is the [Listener] that waits for news, and lets the agent know that someone is attached.
func Follow(ctx context.Context, client agent.Client, from func() protocol.Offsets, handle Handler) error {
	return client.Follow(ctx, from(), handle)
}

// Peek is the [Listener] that reads what is there now, and then returns [ErrCaughtUp]. The agent does not notice.
func Peek(ctx context.Context, client agent.Client, from func() protocol.Offsets, handle Handler) error {
	rounds := 1
	if client.Batch { // a scheduler's state is trusted only after it has been seen twice, with the events read in between
		rounds = 2
	}
	for range rounds {
		enough := false
		err := client.Peek(ctx, from(), func(update protocol.Update) (_ bool, err error) {
			enough, err = handle(update)
			return enough, err
		})
		if err != nil || enough {
			return err
		}
	}
	return ErrCaughtUp
}
