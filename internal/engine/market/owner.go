package market

import (
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Owner is what this package has to ask of the pool, which knows the work.
type Owner interface {
	// Scope says how the next hunt is narrowed.
	Scope() Scope
	// InUse reports whether another run, which is open and names the same instance, has yet to end.
	InUse(ctx context.Context, other *model.State) bool
	// Admit calls record, which makes a rental on that market the pool's, if the limits that the pool shares with others allow it.
	// It returns [ErrNotYet] if they soon will.
	Admit(ctx context.Context, m *Market, rental model.Rental, record func() error) error
	// Open gives a new lease its number, and adds it to the pool.
	Open(l *model.Lease)
	// NeverUsed reports whether an instance may be deleted because nothing of the user's can be on it.
	NeverUsed(instance string) bool
	// Working reports whether a job runs on the live machine, and Stopping whether the user has asked for it to end.
	Working() bool
	Stopping() bool
	// Pulse returns the live machine's last sign of life in the store, or zero. It reports false if there is no store to ask.
	Pulse(ctx context.Context) (at time.Time, asked bool, err error)
	// Connected is called on each new connection to a machine whose agent was started before.
	Connected(ctx context.Context, client agent.Client, facts protocol.Facts) error
	// Ended is called once the machine is confirmed stopped, before its lease is closed.
	Ended(ctx context.Context)
}

// ErrNotYet is a machine that may be taken once other pools have made room in the budget that they share.
var ErrNotYet = errors.New("the budget has no room yet")

// Scope narrows a hunt.
type Scope struct {
	// Began is when the hunt did.
	Began time.Time
	// Ends is when no more machines are taken, or zero. Why is nil if that is for --timeout.
	Ends time.Time
	Why  *msg.Message
	// Bound, if set, is an earlier lease that has the only checkpoints: on its disk if OnlyOnDisk is set, and else in its region's shared folder.
	Bound      *model.Lease
	OnlyOnDisk bool
}

// Purpose is what a pool wants a machine for.
type Purpose int

// The purposes. All but Work want one of the user's instances, and not its cards.
const (
	Work Purpose = iota
	// Fetch reads its disk.
	Fetch
	// Prepare sends files to it and runs a setup there.
	Prepare
	// KeepAlive boots it and stops it again, so that the market keeps its disk.
	KeepAlive
)
