package engine

import (
	"context"
	"errors"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/provider"
)

// ReadOnly returns a world in which nothing can be ordered, stopped, deleted or sent to a chat.
// Markets can be listed, and machines and stores can be read. The ledger still takes what is learned that way.
func (env *Env) ReadOnly() *Env {
	reader := *env
	reader.readOnly = true
	reader.Connect = func(ctx context.Context, target remote.Target, progress func(sent, total int64)) (agent.Link, error) {
		return readOnlyLink(env.Connect(ctx, target, progress))
	}
	reader.Reach = func(ctx context.Context, shared account.SharedAccount, progress func(sent, total int64)) (agent.Link, error) {
		return readOnlyLink(env.Reach(ctx, shared, progress))
	}
	return &reader
}

// IsReadOnly reports whether the world comes from [Env.ReadOnly].
func (env *Env) IsReadOnly() bool { return env.readOnly }

var errReadOnly = errors.New("this command only reads")

func readOnlyLink(link agent.Link, err error) (agent.Link, error) {
	if err != nil {
		return nil, err
	}
	return agent.ReadOnly(link), nil
}

// readOnlyMarket has none of the driver's optional abilities, because it embeds only the basic interface.
type readOnlyMarket struct{ provider.Provider }

func (readOnlyMarket) Stop(context.Context, string) error { return errReadOnly }

// Search is refused because its result can order.
func (readOnlyMarket) Search(context.Context, provider.Request) (provider.Search, error) {
	return nil, errReadOnly
}

type readOnlyStore struct{ checkpoint.Store }

func (readOnlyStore) Put(context.Context, string, []byte) error { return errReadOnly }
func (readOnlyStore) Delete(context.Context, string) error      { return errReadOnly }
