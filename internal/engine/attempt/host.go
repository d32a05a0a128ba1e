package attempt

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/engine/journal"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// Host is a machine as an attempt sees it.
type Host interface {
	// Call calls do with a connection to the agent, and again on a new one if that breaks, for up to timeout.
	Call(ctx context.Context, timeout time.Duration, do func(agent.Client) error) error
}

// Connected is a [Host] with one connection, which it does not renew.
type Connected agent.Client

// Call implements [Host].
func (c Connected) Call(_ context.Context, _ time.Duration, do func(agent.Client) error) error {
	return do(agent.Client(c))
}

// Work is a run's job, with all that this computer does for it.
type Work struct {
	Store   *Storage
	Uploads *Uploads
	Results *Results

	parts
}

// parts are what the types of this package share.
type parts struct {
	run     *model.State
	log     *journal.Journal
	ledger  *ledger.Ledger
	storage *Storage
}

// NewWork returns a run's work. tokens are those of its markets' accounts, which must not be sent.
func NewWork(storage *Storage, log *journal.Journal, book *ledger.Ledger, tokens []string) *Work {
	p := parts{storage.run, log, book, storage}
	results := &Results{p}
	return &Work{Store: storage, Uploads: &Uploads{parts: p, results: results, tokens: tokens}, Results: results, parts: p}
}
