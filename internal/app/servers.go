package app

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/app/view"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

// Server is a shared server that is asked once, or again and again on one connection.
type Server struct {
	shared account.SharedAccount
	caller agent.Caller
}

// Servers are several of them.
type Servers []*Server

// Servers returns the shared servers of those accounts, by default this computer.
func (a *App) Servers(on []string) (Servers, error) {
	cfg, err := a.Config()
	if err != nil {
		return nil, err
	}
	if len(on) == 0 {
		on = []string{config.Local}
	}
	places, err := account.Choose(cfg, a.options.Drivers, on)
	if err != nil {
		return nil, err
	}
	for _, name := range on {
		if !account.IsServer(cfg, name) {
			return nil, msg.NotAServer.With("account", name)
		}
	}
	home, err := a.StateDir()
	if err != nil {
		return nil, err
	}
	agents, servers := a.agentFinder(home), make(Servers, len(places.SharedAccounts))
	for i, shared := range places.SharedAccounts {
		reach := func(ctx context.Context) (agent.Link, error) {
			return a.reach(ctx, agents, shared, func(_, _ int64) {})
		}
		servers[i] = &Server{shared: shared, caller: agent.Caller{Reach: reach}}
	}
	return servers, nil
}

// ServerReport is a server's cards and queue. Its JSON is that of `snipe gpus --json`.
type ServerReport struct {
	Account string `json:"account"`
	Host    string `json:"host"`
	lab.Survey
	Error *msg.Message `json:"error,omitempty"`
}

// Report asks who has which card.
func (s *Server) Report(ctx context.Context, idleness gpu.Idleness) ServerReport {
	report := ServerReport{Account: s.shared.Account, Host: s.shared.Host}
	report.Error = s.ask(ctx, func(client agent.Client) (err error) {
		report.Survey, err = client.Survey(ctx, idleness)
		return err
	})
	return report
}

func (s *Server) ask(ctx context.Context, call func(agent.Client) error) (failure *msg.Message) {
	if err := s.caller.Ask(ctx, call); err != nil {
		return msg.SharedFailed.With("place", s.shared, "detail", err)
	}
	return nil
}

// Usage adds up the GPU-hours of the last days, by day and user. There is a failure for each server that could not be asked.
func (servers Servers) Usage(ctx context.Context, days int) (uses []lab.Use, failures []*msg.Message) {
	answers, failures := make([][]lab.Use, len(servers)), make([]*msg.Message, len(servers))
	var asking sync.WaitGroup
	for i, s := range servers {
		asking.Go(func() {
			failures[i] = s.ask(ctx, func(client agent.Client) (err error) {
				answers[i], err = client.Usage(ctx, days)
				return err
			})
		})
	}
	asking.Wait()
	return addUp(slices.Concat(answers...)), slices.DeleteFunc(failures, func(m *msg.Message) bool { return m == nil })
}

// addUp merges the hosts' figures.
func addUp(uses []lab.Use) []lab.Use {
	slices.SortFunc(uses, func(a, b lab.Use) int { return cmp.Or(strings.Compare(a.Day, b.Day), strings.Compare(a.User, b.User)) })
	sums := []lab.Use{}
	for _, use := range uses {
		if last := len(sums) - 1; last >= 0 && sums[last].Day == use.Day && sums[last].User == use.User {
			sums[last].GPUHours += use.GPUHours
		} else {
			sums = append(sums, use)
		}
	}
	for i := range sums {
		sums[i].GPUHours = view.RoundHours(sums[i].GPUHours)
	}
	return sums
}
