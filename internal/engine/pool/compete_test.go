package pool

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/helper"
	agenthost "github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/simulated"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// server is a shared machine with two cards, which colleagues use while busy is set.
type server struct {
	agenthost.System
	busy, down atomic.Bool
}

// withLab adds the account lab, with busy servers of those names.
func (w *world) withLab(names ...string) map[string]*server {
	servers := map[string]*server{}
	power, powerOff := context.WithCancel(context.Background())
	w.closers = append(w.closers, powerOff)
	for _, name := range names {
		s, home := &server{}, filepath.Join(w.dir, name)
		w.must(os.Mkdir(home, 0o700))
		s.busy.Store(true)
		s.System = agenthost.System{
			Power: power, Home: home, Hostname: name, Now: clock.System, Transport: w.env.Transport, RunJob: simulated.Train,
			Getenv: func(string) string { return "" },
			Lab: lab.Machine{Dir: home + "/queue", PolicyFile: home + "/policy.yaml", Now: clock.System, Read: func(context.Context, bool) (gpu.Reading, error) {
				reading := sandbox.MachineSpec{GPUs: 2, MemoryMiB: 24576}.Reading()
				for i := range reading.Cards {
					if reading.Cards[i].Name = "RTX 4090"; s.busy.Load() {
						reading.Cards[i].MemoryUsedMiB = new(20_000)
					}
				}
				return reading, nil
			}},
			Detach: func(launch agenthost.Launch) (agenthost.Process, error) {
				w.machines.Go(func() { _ = helper.Main(power, s.System, launch.Call.Args(), nil, io.Discard, io.Discard) })
				return agenthost.Process{}, nil
			},
		}
		servers[name] = s
	}
	w.env.Reach = func(ctx context.Context, shared account.SharedAccount, _ func(sent, total int64)) (agent.Link, error) {
		if servers[shared.Host].down.Load() {
			return nil, errors.Join(errors.New("i/o timeout"), clock.Sleep(ctx, 20*time.Second))
		}
		return agent.Local{System: servers[shared.Host].System}, nil
	}
	config := strings.Replace(testfiles.Read(w, w.dir)["config.yaml"], "accounts:\n", "accounts:\n  lab: {provider: host, hosts: ["+strings.Join(names, ", ")+"]}\n", 1)
	testfiles.Tree{"config.yaml": config}.Write(w, w.dir)
	return servers
}

func (w *world) wantEmptyQueues(servers map[string]*server) {
	w.Helper()
	time.Sleep(2 * time.Second)
	for name, s := range servers {
		survey, err := s.Lab.Survey(w.Context(), gpu.Idleness{})
		if err != nil || len(survey.Queue) > 0 || survey.Cards[0].Reservation != "" {
			w.Errorf("%s: %+v, %v", name, survey, err)
		}
	}
}

func TestFreeCardsWinAndTheOthersAreWithdrawn(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		servers := w.withLab("dead", "one", "two", "busy")
		servers["dead"].down.Store(true)
		time.AfterFunc(2*time.Minute, func() { servers["one"].busy.Store(false); servers["two"].busy.Store(false) })
		began := time.Now()
		w.snipe(0, "--on lab,sandbox --type 4090 --output results -- train 2")

		if started := w.seen("started"); len(started) != 1 || started[0].Time.Sub(began) > 133*time.Second {
			w.Errorf("started: %v", started)
		}
		if n := len(w.market.Requests(sandbox.PathPoll)); n > 0 || w.output() != "1 2 " {
			w.Errorf("%d looks at the market, output %q", n, w.output())
		}
		w.wantEmptyQueues(servers)
		w.wantChat("Got 1 × RTX 4090 on lab", "Job finished")
		testfiles.Tree{"summary": "done"}.Check(w, w.dir+"/results")
	})
}

func TestTheMarketJoinsAfterRentAfter(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		servers, began := w.withLab("one"), time.Now()
		time.AfterFunc(3*time.Minute+10*time.Second, func() { servers["one"].busy.Store(false) })
		w.snipe(0, "--on lab,sandbox --type 4090 --rent-after 3m -- train 1")
		if waited := w.market.Requests(sandbox.PathOrder)[0].At.Sub(began); waited < 3*time.Minute || len(w.seen("started")) != 1 {
			w.Errorf("ordered after %v", waited)
		}
		w.wantAccount("shutdown")
		w.wantEmptyQueues(servers)

		// Where the lab can never serve, there is nothing to wait for.
		began = time.Now()
		if w.snipe(0, "--on lab,sandbox --type 4090 --gpus 4 -- train 1"); time.Since(began) > 4*time.Minute {
			w.Errorf("took %v", time.Since(began))
		}
		w.refused(msg.SharedCannot, "--on lab --gpus 10 -- train 1")
	})
}

func TestGivingUpLeavesTheQueue(t *testing.T) {
	simulate(t, hosts(), func(w *world) {
		servers := w.withLab("one", "two")
		w.snipe(msg.StatusGaveUp, "--on lab --timeout 20s -- train 1")
		w.snipe(msg.StatusGaveUp, "--on lab --max-retries 5 -- train 1")
		w.interruptAfter(5 * time.Second)
		w.snipe(msg.StatusInterrupted, "--on lab -- train 1")
		w.wantEmptyQueues(servers)
		w.wantChat("Gave up", "Gave up")
	})
}

func TestThePolicysLongestRunCutsSavesAndQueuesAgain(t *testing.T) {
	for name, flags := range map[string]string{"attached": "", "detached": "--detach"} {
		t.Run(name, func(t *testing.T) {
			simulate(t, hosts(), func(w *world) {
				servers := w.withLab("one")
				servers["one"].busy.Store(false)
				testfiles.Tree{"one/policy.yaml": "max_run: 150s\nwarn: 1m"}.Write(w, w.dir)
				w.snipe(0, "--on lab --checkpoint out --store bucket "+flags+" -- train 4")
				if flags != "" {
					time.Sleep(6 * time.Minute)
					w.must(Logs(w.Context(), w.env, "", false))
				}
				w.wantChat("Got 1", "In 1m the job is stopped", "queues again", "Got 1", "In 1m", "Job finished")
				if state := w.latest(); w.output() != "1 2 3 4 " || len(state.Attempts) != 2 || !state.Outcome.Succeeded() || state.Closed.IsZero() {
					w.Errorf("output %q, state %+v", w.output(), state)
				}
				w.wantEmptyQueues(servers)
			})
		})
	}
}

func TestAResumedWaitKeepsItsTickets(t *testing.T) {
	for _, after := range []string{"waiting", "acquired", "started"} {
		t.Run(after, func(t *testing.T) {
			simulate(t, hosts(), func(w *world) {
				servers := w.withLab("one", "two")
				time.AfterFunc(20*time.Second, func() { servers["one"].busy.Store(false); servers["two"].busy.Store(false) })
				w.crash(after, "--on lab -- train 5")
				time.Sleep(3 * time.Minute) // cards that nobody said go to have been given back by now
				w.resume(0)
				if len(w.seen("started")) != 1 || w.output() != "1 2 3 4 5 " {
					w.Errorf("output %q", w.output())
				}
				w.wantEmptyQueues(servers)
			})
		})
	}
}

func TestADetachedJobIsNotTakenForOneThatStillWaits(t *testing.T) {
	simulate(t, hosts(), func(w *world) {
		w.withLab("one")["one"].busy.Store(false)
		w.snipe(0, "--on lab --timeout 1m --detach -- train 8")
		time.Sleep(5 * time.Minute)
		reach := w.env.Reach
		w.env.Reach = func(context.Context, account.SharedAccount, func(_, _ int64)) (agent.Link, error) {
			return nil, msg.SSHLoginRefused.With("host", "one", "user", "me")
		}
		w.resume(msg.StatusFailed)
		w.env.Reach = func(ctx context.Context, shared account.SharedAccount, progress func(_, _ int64)) (agent.Link, error) {
			time.Sleep(3 * time.Second)
			return reach(ctx, shared, progress)
		}
		w.resume(0)

		w.snipe(0, "--on lab --detach --output results -- train 1")
		time.Sleep(5 * time.Minute)
		w.must(Stop(w.Context(), w.env, ""))
		testfiles.Tree{"summary": "done"}.Check(w, w.dir+"/results")
		if !w.latest().Outcome.Succeeded() {
			w.Errorf("outcome: %+v", w.latest().Outcome)
		}
	})
}

// deafToGo is a link whose caller dies as it is about to say go.
type deafToGo struct {
	agent.Link
	die func()
}

func (l deafToGo) Call(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	var call protocol.Call
	if json.Unmarshal([]byte(args[1]), &call) == nil && call.Request == protocol.Go {
		l.die()
		return ctx.Err()
	}
	return l.Link.Call(ctx, args, stdin, stdout)
}

func TestAGoThatWasWrittenDownAndNeverSentIsSentOnResuming(t *testing.T) {
	simulate(t, hosts(), func(w *world) {
		w.withLab("one", "two")["two"].busy.Store(false)
		ctx, die := context.WithCancel(w.Context())
		defer die()
		env := *w.env
		env.Reach = func(ctx context.Context, shared account.SharedAccount, progress func(sent, total int64)) (agent.Link, error) {
			link, err := w.env.Reach(ctx, shared, progress)
			return deafToGo{link, die}, err
		}
		if _, err := Start(ctx, &env, w.job("--on lab -- train 2")); err != nil || ctx.Err() == nil {
			w.Fatalf("no go was said: %v", err)
		}
		w.latest() // `snipe status` takes the go for said
		w.interruptAfter(time.Hour)
		if w.resume(0); w.output() != "1 2 " {
			w.Errorf("output %q", w.output())
		}
	})
}
