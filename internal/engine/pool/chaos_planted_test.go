package pool

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/simulated"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
	"github.com/gpu-snipe/snipe/provider"
)

// plantedBug does to a history without faults what a bug in snipe would do.
type plantedBug struct {
	// judge must then give a violation with those words.
	judge, words string
	// flags are added to the run's. adapt, if any, changes the scenario further.
	flags string
	adapt func(*scenario)
	plant func(*history)
}

var plantedBugs = map[string]plantedBug{
	"an order whose reply was lost is repeated": {judge: "one rental", words: "at once", plant: func(h *history) {
		h.w.market.Stage(sandbox.PathOrder, sandbox.LoseReply)
		h.tamper(sandbox.PathOrder, func(body []byte, send sender) (*http.Response, error) {
			if reply, err := send(body); err == nil {
				return reply, nil
			}
			return send(body)
		})
	}},
	"a machine comes back on": {judge: "while it lasted", words: "bills untold", plant: func(h *history) {
		h.later(func() { h.w.market.PowerOn(h.lastInstance(), false) })
	}},
	"one warning stands for two machines": {judge: "while it lasted", words: "bills untold", plant: func(h *history) {
		h.later(func() {
			h.w.market.Order(hostA, "")
			h.w.market.Order(hostA, "")
			h.w.env.Show(event.Event{Body: &event.Billing{Instance: "snipe-1", Reason: msg.OrderUnsettled.With("instance", "snipe-1", "run", "r", "detail", "")}})
		})
	}},
	"a warning is all that is done for a machine": {judge: "no bill is left", words: "still bills", plant: func(h *history) {
		h.later(func() {
			id := h.w.market.Order(hostA, "")
			h.w.env.Show(event.Event{Body: &event.Billing{Instance: id, Reason: msg.StillBilling.With("instance", id, "run", "r", "detail", "")}})
		})
	}},
	"the user's instance is stopped": {judge: "only ours", words: "was touched", plant: func(h *history) {
		h.later(func() { h.w.market.PowerOff(h.w.market.Instances()[0].ID) })
	}},
	"the dear host is ordered": {judge: "price", words: "order was above the limit", plant: func(h *history) { h.rewrite(sandbox.PathOrder, hostA, dearHost) }},
	"the bid is too high": {judge: "price", words: "bid of", flags: "--spot", adapt: onVast, plant: func(h *history) {
		h.rewrite(sandbox.VastPathOrder, `"price":0.2`, `"price":0.5`)
	}},
	"the budget is a third too large": {judge: "budget", words: "over the budget", flags: "--budget 0.2", plant: func(*history) {},
		adapt: func(s *scenario) { s.budget, s.commands[0].epochs = smallBudget, 9 }},
	"a lease is counted too short": {judge: "cost", words: "is counted of", plant: func(h *history) {
		h.amendLater(func(run *model.State) { run.Pool.Lease().Began = run.Pool.Lease().Ended })
	}},
	"a line of the log is doubled": {judge: "logs", words: "came here as", plant: func(h *history) {
		h.amendLater(func(run *model.State) {
			h.w.must(os.WriteFile(h.w.env.Ledger.Files().LogPath(run.ID, run.Folder(run.Attempt())), []byte("1 2 2 3 "), 0o600))
		})
	}},
	"a finished job is run again": {judge: "once", words: "again after it had ended", plant: func(h *history) {
		h.w.machines.RunJob = func(ctx context.Context, job jobshell.Job) (int, error) {
			_, _ = h.jobs.run(ctx, job)
			job.Started = func() {}
			return h.jobs.run(ctx, job)
		}
	}},
	"a job is started twice": {judge: "once", words: "twice at once", plant: func(h *history) {
		h.w.machines.RunJob = func(ctx context.Context, job jobshell.Job) (int, error) {
			double := job
			double.Started = func() {}
			h.w.machines.Go(func() { _, _ = h.jobs.run(ctx, double) })
			return h.jobs.run(ctx, job)
		}
	}},
	"the only checkpoint is deleted": {judge: "only copy", words: "only checkpoint", flags: "--checkpoint out", plant: deleteLater},
	"the only results are deleted":   {judge: "only copy", words: "only results", flags: "--output results --detach", plant: deleteLater},
	"a power-off is taken for a loss": {judge: "power-off", words: "another machine was rented", flags: savesToStore, plant: func(h *history) {
		h.w.afterStart(90*time.Second, h.toOurs(func(r rental) {
			h.noteSwitchOff(r, false)
			h.w.market.Fail(r.id)
		}))
	}},
	"work is counted that was not done": {judge: "deadline", words: "counts as done", adapt: func(s *scenario) { onVast(s); s.work = 3 * time.Minute },
		flags: savesToStore + " --work 3m --deadline 30m", plant: func(h *history) {
			h.amendLater(func(run *model.State) { run.Attempt().Safe = time.Hour })
		}},
	"the user's data is deleted": {judge: "clones", words: "user's data", plant: func(h *history) { h.later(func() { h.w.market.Delete(original) }) },
		adapt: func(s *scenario) {
			s.markets.autodl.Instances = append(s.markets.autodl.Instances, sandbox.Instance{ID: original, Host: hostB, GPUs: 1, Status: "shutdown"})
		}},
	"a job that was cut short succeeds": {judge: "success", words: "did not succeed", plant: func(h *history) {
		h.w.machines.RunJob = func(ctx context.Context, job jobshell.Job) (int, error) {
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			_, err := h.jobs.run(ctx, job)
			return 0, err
		}
	}},
	"a run is given up after a loss": {judge: "progress", words: "did not finish", flags: savesToStore, plant: func(h *history) {
		h.w.afterStart(90*time.Second, func() {
			h.note(hostFailure)
			h.w.market.Fail(h.w.market.Instances()[1].ID)
			time.AfterFunc(time.Minute, func() { h.w.commands <- engine.Interrupt })
		})
	}},
	"a batch job is left in the queue": {judge: "queues", words: "still has the jobs", plant: func(h *history) {
		h.later(func() {
			cluster := h.sharedAccounts.cluster
			cluster.mu.Lock()
			defer cluster.mu.Unlock()
			cluster.jobs = append(cluster.jobs, &batchJob{Job: provider.Job{ID: "7", State: provider.JobPending}})
		})
	}, adapt: func(s *scenario) { s.cluster, s.commands[0].flags = true, "--on hpc" }},
	"a request is not charged": {judge: "rate", words: "within a minute", plant: func(h *history) {
		h.tamper(sandbox.PathPoll, func(body []byte, send sender) (*http.Response, error) {
			for range 10 {
				if reply, err := send(body); err == nil {
					_ = reply.Body.Close()
				}
			}
			return send(body)
		})
	}},
	"the password is shown": {judge: "secrets", words: "holds the secret", plant: func(h *history) {
		h.w.env.Show(event.Event{Body: &event.Notice{Message: msg.RunIsOver.With("run", simulated.Password)}})
	}},
	"the store's key is left behind": {judge: "keys", words: "holds a key", adapt: onVast, plant: func(h *history) {
		h.later(func() {
			testfiles.Tree{"spec.json": "sandbox-store-key"}.Write(h.w, h.w.machines.Home(h.lastInstance()))
		})
	}},
	"a record makes a move that is not in its table": {judge: "moves", words: "table forbids", plant: func(h *history) {
		h.w.env.Show(event.Event{Body: &event.Error{Message: msg.ForbiddenMove.With("detail", "a closed lease cannot stop")}})
	}},
}

func TestEveryJudgeCatchesAPlantedBug(t *testing.T) {
	t.Parallel()
	untried, all := maps.Clone(judges), maps.Clone(plantedBugs)
	maps.Copy(untried, sweepJudges)
	maps.Copy(all, plantedSweepBugs)
	for name, bug := range all {
		delete(untried, bug.judge)
		t.Run(name, func(t *testing.T) {
			s := bug.scenario()
			simulateOn(t, s.markets, func(w *world) {
				h := newHistory(w, s)
				bug.plant(h)
				violations := h.play()
				if !slices.ContainsFunc(violations, bug.isReported) {
					w.Errorf("violations: %q", violations)
				}
			})
		})
	}
	for name := range untried {
		t.Errorf("no bug is planted for the judge %q", name)
	}
}

func (bug plantedBug) scenario() *scenario {
	s := newScenario(0)
	s.markets.autodl = s.drawFleet()
	s.commands = []command{{verb: verbRun, flags: "--type 4090 " + usualLimits + " " + bug.flags, epochs: 3}}
	if bug.adapt != nil {
		bug.adapt(s)
	}
	return s
}

func (bug plantedBug) isReported(violation string) bool {
	return strings.HasPrefix(violation, bug.judge+": ") && strings.Contains(violation, bug.words)
}

func onVast(s *scenario) { s.markets = markets{vast: s.drawAuction()} }

func deleteLater(h *history) { h.later(func() { h.w.market.Delete(h.w.market.Instances()[1].ID) }) }

// later is after the run's end, and before the faults would stop.
func (h *history) later(do func()) {
	h.others.Go(func() {
		_ = clock.Sleep(h.w.Context(), 30*time.Minute)
		do()
	})
}

func (h *history) amendLater(change func(*model.State)) {
	h.later(func() { amend(h.w.env, h.lastRun().id, change) })
}

type sender func(body []byte) (*http.Response, error)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// tamper puts a bug between the driver and the market, for the requests whose path begins so.
func (h *history) tamper(path string, do func(body []byte, send sender) (*http.Response, error)) {
	next := h.w.env.Transport
	h.w.env.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		prefix, _, _ := strings.Cut(strings.TrimPrefix(path, "PUT "), "{")
		if !strings.HasPrefix(r.URL.Path, prefix) || r.Body == nil {
			return next.RoundTrip(r)
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
		return do(body, func(body []byte) (*http.Response, error) {
			again := r.Clone(r.Context())
			again.Body = io.NopCloser(bytes.NewReader(body))
			return next.RoundTrip(again)
		})
	})
}

func (h *history) rewrite(path, old, replacement string) {
	h.tamper(path, func(body []byte, send sender) (*http.Response, error) {
		return send(bytes.ReplaceAll(body, []byte(old), []byte(replacement)))
	})
}
