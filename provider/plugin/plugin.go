// Package plugin is the driver for markets that another program speaks for: an executable snipe-provider-NAME,
// started once for each call, with a JSON request on its standard input and a JSON reply on its standard output.
// docs/contributing/adding-a-market.md is the protocol's reference.
//
// Nothing that a plug-in says is taken on trust. One that hangs, crashes or prints nonsense has proved nothing about its call.
package plugin

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/gpu-snipe/snipe/internal/base/redact"
	"github.com/gpu-snipe/snipe/provider"
)

// ErrBroken is in an error, beside its kind, if the plug-in failed rather than its market.
var ErrBroken = errors.New("the plug-in is broken")

// A Launcher runs a plug-in once. It ends it when the context ends, and fails unless it exited with status 0.
// Its error is [provider.ErrUnavailable] only if the plug-in never ran. It may be called concurrently.
type Launcher func(ctx context.Context, stdin []byte) (stdout, stderr []byte, err error)

// Driver returns the driver of the plug-in of that name. Opening it has the plug-in describe itself,
// and fails with [ErrBroken] if it speaks a later version of the protocol.
func Driver(name string, launch Launcher) provider.Driver {
	return provider.Driver{
		Name: name, AnyOptions: true,
		Open: func(config provider.Config) (provider.Provider, error) { return open(name, launch, config) },
	}
}

type market struct {
	program string
	launch  Launcher
	config  provider.Config
	token   string
	secrets []string

	traits    provider.Traits
	abilities []string
	// catalogue is the latest that was read, which saves Search a call.
	catalogue atomic.Pointer[catalogue]
	// listing is the latest that was read. A later order cannot have made an instance that is in it.
	listing atomic.Pointer[listing]
}

func open(name string, launch Launcher, config provider.Config) (provider.Provider, error) {
	m := &market{program: prefix + name, launch: launch, config: config, token: redact.Bare(string(config.Token))}
	// Only the plug-in knows which options are secrets. Masking the short ones too would garble every message.
	const shortestSecret = 8
	m.secrets = slices.DeleteFunc(slices.Collect(maps.Values(config.Options)), func(value string) bool { return len(value) < shortestSecret })
	m.secrets = append(m.secrets, m.token)
	slices.SortFunc(m.secrets, func(a, b string) int { return len(b) - len(a) }) // one may be part of another

	var said description
	if err := m.call(context.Background(), callDescribe, params{}, &said); err != nil {
		return nil, err
	}
	m.traits, m.abilities = said.traits(), said.Abilities
	return m, nil
}

func (m *market) Traits() provider.Traits { return m.traits }

// Lacks implements [provider.Partial].
func (m *market) Lacks(ability any) bool {
	var needs call
	switch ability.(type) {
	case *provider.Starter:
		needs = callStart
	case *provider.Releaser:
		needs = callRelease
	case *provider.Timer:
		needs = callStopAt
	case *provider.Wallet:
		needs = callBalance
	case *provider.KeyInstaller:
		needs = callInstallKey
	}
	return !slices.Contains(m.abilities, string(needs))
}
