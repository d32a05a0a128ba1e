package pool

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// sweepJudges are those of a history whose command is a sweep.
var sweepJudges = map[string]func(*history) []string{
	"machines":        judges["one rental"],
	"each trial once": (*history).judgeTrials,
}

// sharedJudges also look at a sweep.
var sharedJudges = []string{"while it lasted", "no bill is left", "only ours", "price", "budget", "cost", "queues", "rate", "secrets", "keys", "moves"}

// drawSweep is a few trials on two or three machines: on a market, on spot, on servers with a market, or on a cluster.
func (s *scenario) drawSweep() {
	s.drawTrouble(0.2, 2)
	s.trials, s.machines = 3+s.random.IntN(5), 2+s.random.IntN(2)
	flags, rents := "--type 4090 --max-price ¥3 --timeout 20m", true
	keeping := pick(s, "", " --output results", " --output results --then release", savesToStore+" --output results", savesToStore+" --output results --then release")
	switch s.random.IntN(8) {
	case 0:
		s.markets.vast = s.drawAuction()
	case 1, 2:
		s.markets.vast, flags, keeping = s.drawAuction(), flags+" --spot", savesToStore+" --output results"
	case 3:
		s.servers, s.markets.autodl, flags = []string{"one", "two"}, s.drawFleet(), flags+" --on lab,sandbox --rent-after 2m"
	case 4:
		s.cluster, rents, flags = true, false, "--on hpc --timeout 20m"
		keeping = pick(s, " --output results", " --output results --checkpoint out --time 400s")
	default:
		s.markets.autodl, flags = s.drawFleet(), flags+pick(s, "", "", " --gpus 2")
	}
	if rents && s.oneIn(4) {
		s.budget, flags = 0.4, flags+" --budget ¥0.4"
	}
	flags = fmt.Sprint(values(s.trials), " --machines ", s.machines, " ", flags, keeping, pick(s, "", "", " --detach"))
	s.commands = []command{{verb: verbRun, flags: flags, epochs: 3}}
}

// playSweep is [history.play] for a sweep. On the calm day its command is given again, as its last message advises.
func (h *history) playSweep() []string {
	c := h.commands[0]
	h.stageFaults()
	h.note(faultKind("snipe sweep " + c.flags))
	for kills := h.random.IntN(h.kills + 1); kills >= 0; kills-- {
		h.inProcess(h.step, func(p *process) {
			if kills > 0 {
				h.stageKill(p)
			}
			if begun := h.w.theSweep(); begun != nil && h.oneIn(2) {
				_, _ = Sweeps.Resume(p.ctx, p.env, begun, c.has("--detach")) // the ledger shows how it ended
			} else {
				_, _ = h.w.startSweep(p.ctx, p.env, c.line())
			}
		})
		time.Sleep(time.Minute + h.within(pick(h.scenario, 20*time.Second, 8*time.Minute)))
	}
	time.Sleep(time.Hour)
	h.others.Wait()
	h.notice(h.judgeUntoldBills()...)

	h.stopFaults()
	c.flags = strings.Replace(c.flags, " --detach", "", 1)
	for range 2 { // the first may only see through a stop that was asked for
		h.inProcess(func() {}, func(p *process) { _, _ = h.w.startSweep(p.ctx, p.env, c.line()) })
	}
	open, err := h.w.env.Ledger.OpenIDs()
	h.w.must(err)
	for _, id := range open { // such as a machine that was left on for a visitor
		h.inProcess(func() {}, func(p *process) { _ = Stop(p.ctx, p.env, id) })
	}
	time.Sleep(time.Minute)
	all := maps.Clone(sweepJudges)
	for _, name := range sharedJudges {
		all[name] = judges[name]
	}
	return h.verdict(all)
}

// sweepFaults are commands in a second terminal.
func (h *history) sweepFaults() []fault {
	typed := func(work func(*process, *model.Sweep)) func() {
		return h.inOtherProcess(func(p *process, _ *model.State) { work(p, h.w.theSweep()) })
	}
	return []fault{
		{stopCommand, typed(func(p *process, s *model.Sweep) { _ = Sweeps.Stop(p.ctx, p.env, s, false) })},
		{statusCommand, typed(func(p *process, s *model.Sweep) { _ = Sweeps.Refresh(p.ctx, p.env, s) })},
	}
}

// judgeTrials finds a trial that ran twice, that was dropped, or that counts as a success without its work or its results.
func (h *history) judgeTrials() (violations []string) {
	sweep, c := h.w.theSweep(), h.commands[0]
	if sweep == nil {
		return []string{"the sweep never began"}
	}
	// Without a store, a machine that is lost takes with it all that this computer has not read.
	// A trial whose last save has failed counts as failed, and so is tried again.
	hidden := func(e execution) bool {
		return h.endWasHidden(e) || h.struck(storeOutage) || !c.has("--store") && h.struck(losses...)
	}
	// A budget may be too small, and a market that has let a user down three times is not tried again.
	mustFinish := h.budget == 0 && sweep.Outcome != nil && !msg.TooManyBadMachines.Is(sweep.Outcome.Reason)
	for _, t := range h.w.trials() {
		executions := h.jobs.of(sweep.RunID(t))
		violations = append(violations, repeats(executions, hidden)...)
		switch {
		case t.State != model.TrialSucceeded && (mustFinish || sweep.Outcome == nil):
			violations = append(violations, fmt.Sprintf("%s was dropped: it is %s", sweep.RunID(t), t.State))
		case t.State != model.TrialSucceeded:
		case !slices.ContainsFunc(executions, execution.isFinished):
			violations = append(violations, sweep.RunID(t)+" has succeeded without finishing")
		case c.has("--output") && !h.w.hasResultsOf(t):
			violations = append(violations, sweep.RunID(t)+" has succeeded without its results")
		}
	}
	return violations
}

func asSweep(s *scenario) {
	s.trials, s.machines = 4, 2
	s.commands[0].flags = strings.Replace(s.commands[0].flags, "--hold 4m", values(4)+" --machines 2", 1)
}

var plantedSweepBugs = map[string]plantedBug{
	"a sweep rents a machine too many": {judge: "machines", words: "at once", adapt: asSweep, flags: "--machines 3", plant: func(*history) {}},
	"each machine is given the whole budget": {judge: "budget", words: "over the budget", flags: "--budget 0.4", plant: func(*history) {},
		adapt: func(s *scenario) { asSweep(s); s.budget = 0.2 }},
	"a trial is run again": {judge: "each trial once", words: "again after it had ended", adapt: asSweep, plant: plantedBugs["a finished job is run again"].plant},
	"a trial is skipped": {judge: "each trial once", words: "without finishing", adapt: asSweep, plant: func(h *history) {
		h.w.machines.RunJob = func(ctx context.Context, job jobshell.Job) (int, error) {
			if slices.Contains(job.Env, "SNIPE_TRIAL=n=3") {
				job.Started()
				return 0, os.MkdirAll(filepath.Join(job.Dir, "results"), 0o755)
			}
			return h.jobs.run(ctx, job)
		}
	}},
	"a trial is never handed out": {judge: "each trial once", words: "was dropped", adapt: asSweep, plant: func(h *history) {
		h.w.env.Connect = func(context.Context, remote.Target, func(sent, total int64)) (agent.Link, error) {
			return nil, msg.Interrupted.With()
		}
	}},
}
