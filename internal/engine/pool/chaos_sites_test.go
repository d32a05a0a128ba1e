package pool

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/helper"
	agenthost "github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/testkit/simulated"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// servers and clusters are a history's shared servers and its cluster. It may have neither.
type sharedAccounts struct {
	h       *history
	servers map[string]*server
	cluster *cluster

	mu sync.Mutex
	// agents are the ways to kill the servers' agents.
	agents []context.CancelFunc
}

func openShared(h *history) *sharedAccounts {
	s, w := &sharedAccounts{h: h}, h.w
	switch {
	case len(h.servers) > 0:
		s.servers = w.withLab(h.servers...)
		for _, name := range h.servers {
			s.equip(name)
		}
	case h.cluster:
		s.cluster = w.withCluster()
		s.cluster.pending, s.cluster.forgets = h.within(3*time.Minute), pick(h.scenario, time.Minute, 24*time.Hour)
		for range 60 {
			s.cluster.losses = append(s.cluster.losses, s.drawLoss())
		}
	default:
		return s
	}
	reach := w.env.Reach
	w.env.Reach = func(ctx context.Context, shared account.SharedAccount, progress func(sent, total int64)) (agent.Link, error) {
		if w.machines.Cut.Load() {
			return nil, simulated.ErrHungUp
		}
		link, err := reach(ctx, shared, progress)
		return breakableLink{link, w.machines.Cut.Load}, err
	}
	return s
}

func (s *sharedAccounts) drawLoss() loss {
	if s.h.random.Float64() < s.h.faultRate {
		return pick(s.h.scenario, requestLost, replyLost, replyLost, requestLate)
	}
	return nothingLost
}

// equip has a server's cards come free at some time, and its agents die in a reboot.
func (s *sharedAccounts) equip(name string) {
	h, server := s.h, s.servers[name]
	time.AfterFunc(h.within(4*time.Minute), func() { server.busy.Store(false) })
	if h.maxRun > 0 {
		testfiles.Tree{"policy.yaml": "warn: 1m\nmax_run: " + h.maxRun.String()}.Write(h.w, server.Home)
	}
	server.RunJob, server.Transport = h.w.machines.RunJob, h.w.machines.Transport
	server.Detach = func(launch agenthost.Launch) (agenthost.Process, error) {
		system := server.System
		power, kill := context.WithCancel(system.Power)
		system.Power = power
		s.mu.Lock()
		defer s.mu.Unlock()
		s.agents = append(s.agents, kill)
		h.w.machines.Go(func() { _ = helper.Main(power, system, launch.Call.Args(), nil, io.Discard, io.Discard) })
		return agenthost.Process{}, nil
	}
}

func (s *sharedAccounts) faults(e extent) []fault {
	switch {
	case s.cluster != nil:
		requeues := e.size%2 == 0
		preempt := fault{preemption, func() { s.cluster.preempt(requeues) }}
		return []fault{preempt, preempt, preempt, {nodeFailure, func() { s.cluster.failNodes(requeues) }}, {jobCancelled, s.cluster.cancelAll}}
	case s.servers != nil:
		server := s.servers[s.h.servers[e.size%len(s.servers)]]
		return []fault{{serverReboot, s.reboot}, {cardsTaken, e.lasting(server.busy.Store)}, {cutConnection, e.lasting(server.down.Store)}}
	}
	return nil
}

func (s *sharedAccounts) reboot() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, kill := range s.agents {
		kill()
	}
}

// breakableLink hangs up within a second of a cut.
type breakableLink struct {
	agent.Link
	cut func() bool
}

func (l breakableLink) Call(caller context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	if l.cut() {
		return simulated.ErrHungUp
	}
	ctx, hangUp := context.WithCancel(caller)
	defer hangUp()
	go func() {
		for !l.cut() && clock.Sleep(ctx, time.Second) == nil {
			continue
		}
		hangUp()
	}()
	err := l.Link.Call(ctx, args, stdin, stdout)
	if ctx.Err() != nil && caller.Err() == nil {
		return simulated.ErrHungUp
	}
	return err
}
