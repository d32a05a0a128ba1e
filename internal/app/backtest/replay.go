package backtest

import (
	"time"

	"github.com/gpu-snipe/snipe/bidding"
)

// model is a job in whole ticks. A tick costs its price, so costs are exact.
type model struct {
	tick                       time.Duration
	work, deadline, changeover int
	spot, onDemand             bidding.Decimal
}

// outcome is how a job went in one window.
type outcome struct {
	cost   bidding.Decimal
	missed bool
}

// policy plays a job through a window of model.deadline ticks, each with spot or without.
type policy struct {
	name string
	play func(m model, window []bool) outcome
}

var policies = []policy{
	{"greedy", func(m model, window []bool) outcome { return m.replay(window, greedyMove, nil) }},
	{"uniform", func(m model, window []bool) outcome { return m.replay(window, uniformMove, nil) }},
	{"snipe", func(m model, window []bool) outcome {
		var planner bidding.Planner
		return m.replay(window, planner.Decide, planner.Observe)
	}},
	{"optimum", model.optimum},
}

// replay takes spot away if the tick has none, asks the policy, and bills the tick. Only then may the policy observe it.
func (m model) replay(window []bool, decide func(bidding.Situation) bidding.Move, observe func(bool, time.Duration)) outcome {
	s := bidding.Situation{
		TimeLeft: time.Duration(m.deadline) * m.tick, WorkLeft: time.Duration(m.work) * m.tick,
		Changeover: time.Duration(m.changeover) * m.tick, Step: m.tick, SpotPrice: m.spot, OnDemandPrice: m.onDemand,
	}
	prices := [...]bidding.Decimal{bidding.UseSpot: m.spot, bidding.UseOnDemand: m.onDemand}
	var cost bidding.Decimal
	for _, s.SpotAvailable = range window {
		if s.On == bidding.UseSpot && !s.SpotAvailable {
			s.On, s.OnFor = bidding.Wait, 0
		}
		move := decide(s)
		if move == bidding.UseSpot && !s.SpotAvailable {
			move = bidding.Wait
		}
		if move != s.On {
			s.On, s.OnFor = move, 0
		}
		cost += prices[s.On]
		if s.On != bidding.Wait && s.OnFor >= s.Changeover {
			s.WorkDone, s.WorkLeft = s.WorkDone+m.tick, s.WorkLeft-m.tick
		}
		if s.WorkLeft == 0 {
			break
		}
		s.Elapsed, s.TimeLeft, s.OnFor = s.Elapsed+m.tick, s.TimeLeft-m.tick, s.OnFor+m.tick
		if observe != nil {
			observe(s.SpotAvailable, m.tick)
		}
	}
	return outcome{cost, s.WorkLeft > 0}
}
