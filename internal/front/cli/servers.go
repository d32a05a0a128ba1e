package cli

import (
	"context"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

// server is a shared server that a command asks, once or again and again.
type server struct {
	account.Site
	agent.Caller
}

// servers returns those of the accounts, by default this computer.
func (a *app) servers(on []string) ([]*server, error) {
	cfg, err := a.loadConfig("")
	if err != nil {
		return nil, err
	}
	if len(on) == 0 {
		on = []string{config.Local}
	}
	places, err := account.Choose(cfg, a.drivers, on)
	if err != nil {
		return nil, err
	}
	for _, name := range on {
		if !account.IsServer(cfg, name) {
			return nil, msg.NotAServer.With("account", name)
		}
	}
	agents, err := a.agentFinder()
	servers := make([]*server, len(places.Sites))
	for i, site := range places.Sites {
		servers[i] = &server{Site: site}
		servers[i].Reach = func(ctx context.Context) (agent.Link, error) { return a.reach(ctx, agents, site, func(_, _ int64) {}) }
	}
	return servers, err
}
