// Package engine holds what the life cycle's packages share with their callers: the world that they are given, and the commands that steer them.
// The life cycle itself begins in package pool.
package engine

import (
	"context"
	"net/http"
	"path/filepath"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/tracefile"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/provider"
)

// Env is the world as the life cycle sees it.
type Env struct {
	Ledger  *ledger.Ledger
	Drivers provider.Registry
	// Config loads a configuration file; the empty path is the one that the command line chose.
	Config func(path string) (*config.Config, error)

	Now    clock.Clock
	Random func() float64
	// Transport carries requests to markets and chats.
	Transport http.RoundTripper
	// Sent has this process's latest requests to markets. They keep it within the rate limit when the ledger cannot.
	Sent *ratelimit.Memory
	// Trace, if set, records those to markets.
	Trace *tracefile.File
	// StoreTransport is nil for one that suits large transfers.
	StoreTransport http.RoundTripper
	// Connect logs in to a machine and makes sure that the agent's executable is on it.
	Connect func(ctx context.Context, target remote.Target, progress func(sent, total int64)) (agent.Link, error)
	// Reach does the same for a server or cluster, which may be this computer.
	Reach func(ctx context.Context, shared account.SharedAccount, progress func(sent, total int64)) (agent.Link, error)
	// Foreground is set if a job on this computer is a child of this process.
	// ShowsOwnOutput is set if such a job writes to this process's streams.
	Foreground     bool
	ShowsOwnOutput bool
	// PrepareAgent checks in preflight that Connect will have an agent to send.
	PrepareAgent func(context.Context) (warning *msg.Message, err error)
	// PrepareAgentFor returns once there is one for another processor than amd64 too. It may be nil.
	PrepareAgentFor func(ctx context.Context, arch string) error
	KeepAwake       func() (release func())

	// Entered, if set, is called when the run or the sweep that was asked for has passed preflight and is in the ledger.
	Entered func(id string)

	// SharedPolls and Cache are set in a process that drives many runs, which then share their requests.
	SharedPolls *hunt.SharedPolls
	Cache       *account.Cache

	Lang msg.Lang
	// Show renders an event. It is called concurrently.
	Show func(event.Event)
	// Confirm asks a question whose default is no. It is nil if nobody is there to ask.
	Confirm func(context.Context, *msg.Message) bool
	// Commands steer the run that is being driven.
	Commands <-chan Command
	// Unattended is set in the daemon, where a resumed hunt rides out an outage instead of reporting it.
	Unattended bool
	// StopOnInterrupt stops a running job where it would otherwise be left to go on.
	StopOnInterrupt bool

	// readOnly is set by [Env.ReadOnly].
	readOnly bool
}

// OpenAccount opens one of a configuration's accounts.
func (env *Env) OpenAccount(cfg *config.Config, name string, notify func(*msg.Message)) (*account.Account, error) {
	opener := account.Opener{Drivers: env.Drivers, Ledger: env.Ledger, Now: env.Now, Transport: env.Transport, Trace: env.Trace, Sent: env.Sent, Notify: notify}
	opened, err := opener.Open(cfg, name)
	if err == nil && env.readOnly {
		opened.Provider = readOnlyMarket{opened.Provider}
	}
	return opened, err
}

// OpenStore opens a store that this computer can reach.
func (env *Env) OpenStore(config checkpoint.StoreConfig) (checkpoint.Store, error) {
	config.Transport = env.StoreTransport
	store, err := checkpoint.OpenStore(config)
	if err == nil && env.readOnly {
		store = readOnlyStore{store}
	}
	return store, err
}

// OpenChat returns a sender on the state folder's outbox.
func (env *Env) OpenChat(channels []chat.Channel, label string, failed func(*msg.Message)) *chat.Sender {
	if env.readOnly {
		channels = nil
	}
	return chat.Open(channels, chat.Options{
		Label: label, Lang: env.Lang, Transport: env.Transport, Now: env.Now, Failed: failed, Outbox: filepath.Join(env.Ledger.Home(), "outbox"),
	})
}
