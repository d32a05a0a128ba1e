// Package upkeep is what the daemon does between runs: it warns of tokens, balances and disks that are
// about to run out, keeps stopped instances alive, and watches lab servers.
package upkeep

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/config"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/job"
	"github.com/gpu-snipe/snipe/internal/lab"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/run"
)

// Options are what a Keeper needs of the daemon. The functions are called concurrently.
type Options struct {
	Env *run.Env
	// Config returns the configuration as it is now.
	Config func() *config.Config
	// Tell logs an event and hands it to the chat, under a label that names the account.
	Tell func(label string, e event.Event)
	// Start has a run driven in the background, and resumed if the daemon dies.
	Start func(job.Job)
}

// Lab is the latest that is known of one shared server.
type Lab struct {
	Account string `json:"account"`
	// Host is empty for this computer.
	Host string `json:"host"`
	// At is when it was last asked.
	At time.Time `json:"at"`
	// Survey is empty if Error is set.
	lab.Survey
	Error *msg.Message `json:"error,omitempty"`
}

// Keeper looks after the configured accounts.
type Keeper struct {
	options Options

	mu   sync.Mutex
	labs map[string]Lab
}

// New returns a Keeper, which does nothing until it is run.
func New(options Options) *Keeper { return &Keeper{options: options, labs: map[string]Lab{}} }

// Run works until ctx ends.
func (k *Keeper) Run(ctx context.Context) { <-ctx.Done() }

// Labs returns the servers that have been asked so far, by account and host. The caller must not change them.
func (k *Keeper) Labs() []Lab {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.SortedFunc(maps.Values(k.labs), func(a, b Lab) int {
		return cmp.Or(strings.Compare(a.Account, b.Account), strings.Compare(a.Host, b.Host))
	})
}
