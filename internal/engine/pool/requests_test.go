package pool

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// together starts that many runs at once, and returns their exit statuses. They share only the state folder, as processes do.
func (w *world) together(count int, line string) []int {
	statuses := make([]int, count)
	var running sync.WaitGroup
	for i := range count {
		j := w.job(line)
		running.Go(func() {
			status, err := Start(w.Context(), w.env, j)
			if err != nil {
				status = msg.From(err).Status()
			}
			statuses[i] = status
		})
	}
	running.Wait()
	return statuses
}

func (w *world) wantStatuses(got []int, want int) {
	w.Helper()
	for i, status := range got {
		if status != want {
			w.Errorf("run %d: status %d, want %d", i, status, want)
		}
	}
}

// wantNoRequest checks that do asks nothing of the market.
func (w *world) wantNoRequest(what string, do func()) {
	w.Helper()
	before := len(w.market.Requests(""))
	do()
	if made := w.market.Requests("")[before:]; len(made) > 0 {
		w.Errorf("%s made the requests %v", what, made)
	}
}

// longestPaidWait is the longest time from a machine's order to its job's start.
func (w *world) longestPaidWait() (longest time.Duration) {
	for _, started := range w.seen("started") {
		for _, ordered := range w.seen("ordered") {
			if ordered.Run == started.Run {
				longest = max(longest, started.Time.Sub(ordered.Time))
			}
		}
	}
	return longest
}

func TestThirtyRunsShareTheirPreflightAndTheirPolls(t *testing.T) {
	simulate(t, soldOut(), func(w *world) {
		began := time.Now()
		w.wantStatuses(w.together(30, "--type 4090 --timeout 4m -- train 1"), msg.StatusGaveUp)
		if took := time.Since(began); took > 4*time.Minute+5*time.Second {
			w.Errorf("the last run gave up after %v", took)
		}
		first := map[string]time.Duration{}
		for _, poll := range w.seen("poll") {
			if _, polled := first[poll.Run]; !polled {
				first[poll.Run] = poll.Time.Sub(began)
			}
		}
		var slowest time.Duration
		for _, after := range first {
			slowest = max(slowest, after)
		}
		all, polls := len(w.market.Requests("")), len(w.market.Requests(sandbox.PathPoll))
		w.Logf("%d requests in preflight and %d polls; every run had polled after %v", all-polls, polls, slowest)
		if len(first) != 30 || slowest > 10*time.Second || all-polls != 5 || polls > 12 {
			w.Errorf("%d runs polled, the last after %v; %d requests in preflight and %d polls", len(first), slowest, all-polls, polls)
		}
	})
}

func TestEachCardOfASharedPollGoesToOneRun(t *testing.T) {
	simulate(t, soldOut(), func(w *world) {
		time.AfterFunc(time.Minute, func() { w.market.SetIdle("", 2) })
		w.together(5, "--type 4090 --eager --timeout 3m -- train 3")
		if orders, jobs := len(w.market.Requests(sandbox.PathOrder)), len(w.seen("started")); orders != 2 || jobs != 2 {
			w.Errorf("%d orders and %d jobs for 2 cards", orders, jobs)
		}
	})
}

// A machine's SSH server answers 30 s after the order.
const readyAfter = 33 * time.Second

func TestOrdersLeaveRoomForTheMachinesThatAreStarting(t *testing.T) {
	options := hosts(host(hostA))
	options.Hosts[0].Idle = 8
	simulate(t, options, func(w *world) {
		w.wantStatuses(w.together(6, "--type 4090 -- train 5"), 0)
		w.Logf("the longest time from an order to its job was %v", w.longestPaidWait())
		if wait := w.longestPaidWait(); wait > readyAfter {
			w.Errorf("a machine billed for %v before its job", wait)
		}
	})
}

func TestAPaidMachineWaitsForNoRequest(t *testing.T) {
	const job = " -- train 1"
	for name, story := range map[string]func(*world){
		"a first run":         func(w *world) { w.snipe(0, "--type 4090"+job) },
		"with a limit":        func(w *world) { w.snipe(0, "--type 4090 --max-time 1h"+job) },
		"the user's instance": func(w *world) { w.snipe(0, "--instance my-box"+job) },
		"with cached catalogues": func(w *world) {
			w.must(Check(w.Context(), w.env, w.job("--type 4090"+job)))
			time.Sleep(2 * time.Minute)
			w.snipe(0, "--type 4090"+job)
		},
		"after an eager hunt": func(w *world) {
			w.market.SetIdle("", 0)
			time.AfterFunc(5*time.Minute, func() { w.market.SetIdle("", 1) })
			w.snipe(0, "--type 4090 --eager"+job)
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, withMyBox("shutdown", 4, false), func(w *world) {
				story(w)
				w.Logf("the job began %v after the order", w.longestPaidWait())
				if wait := w.longestPaidWait(); wait == 0 || wait > readyAfter {
					w.Errorf("the machine billed for %v before its job", wait)
				}
			})
		})
	}
}

func TestALostOrderIsNotReconciledFromASharedListing(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.market.Stage(sandbox.PathOrder, sandbox.LoseReply)
		w.wantStatuses(w.together(2, "--type 4090 -- train 1"), 0)
		w.wantAccount("shutdown", "shutdown")
	})
}

func TestNoTimerCutsAJobShortWhereverTheFirstMinuteEnds(t *testing.T) {
	for second := 2; second <= 34; second += 4 {
		t.Run(strconv.Itoa(second), func(t *testing.T) {
			simulate(t, hosts(host(hostA)), func(w *world) {
				ctx, kill := context.WithTimeout(w.Context(), time.Duration(second)*time.Second)
				defer kill()
				_, _ = Start(ctx, w.env, w.job("--type 4090 -- train 60"))
				time.Sleep(time.Minute)
				_, began := w.machines.JobTimes()
				for _, instance := range w.market.Instances() {
					if !began.IsZero() && !instance.StopsAt.IsZero() {
						w.Errorf("the job runs, and the timer fires in %v", time.Until(instance.StopsAt))
					}
				}
			})
		})
	}
}

func TestTheTimeoutCountsPreflight(t *testing.T) {
	for name, timeout := range map[string]time.Duration{"which uses it up": 20 * time.Second, "and then the hunt": 90 * time.Second} {
		t.Run(name, func(t *testing.T) {
			simulate(t, soldOut(), func(w *world) {
				w.market.Stage("", func(reply http.ResponseWriter, _ func(http.ResponseWriter)) {
					reply.Header().Set("Retry-After", "45")
					reply.WriteHeader(http.StatusTooManyRequests)
				})
				began := time.Now()
				w.wantStatuses(w.together(1, fmt.Sprintf("--type 4090 --timeout %v -- train 1", timeout)), msg.StatusGaveUp)
				if took := time.Since(began); (took - timeout).Abs() > time.Second {
					w.Errorf("it gave up after %v", took)
				}
			})
		})
	}
}

func TestTheTimeoutEndsAnOrdersWaitForTheRateLimit(t *testing.T) {
	options := hosts(host(hostA))
	options.Hosts[0].Idle = 8
	simulate(t, options, func(w *world) {
		began := time.Now()
		w.together(30, "--type 4090 --timeout 40s -- train 1")
		gaveUp := w.seen("gave_up")
		if len(gaveUp) != 29 || gaveUp[28].Time.Sub(began) > 45*time.Second {
			w.Errorf("%d runs gave up", len(gaveUp))
		}
	})
}

func TestWhatIsKnownLocallyIsRefusedWithoutARequest(t *testing.T) {
	simulate(t, withMyBox("shutdown", 4, false), func(w *world) {
		w.snipe(0, "--instance my-box --name first --detach -- train 60")
		time.Sleep(5 * time.Minute)
		w.wantNoRequest("a refusal", func() {
			w.refused(msg.InstanceInUse, "--instance my-box -- train 1")
			w.refused(msg.InstanceInUse, "--instance "+myBox+" -- train 1")
			w.refused(msg.NameInUse, "--type 4090 --name first -- train 1")
		})
		w.must(Stop(w.Context(), w.env, "first"))
	})
}

func TestAnEmptyBalanceIsNotRemembered(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.market.SetBalance(0)
		w.refused(msg.EmptyBalance, "--type 4090 -- train 1")
		w.market.SetBalance(100_000)
		w.snipe(0, "--type 4090 -- train 1")
	})
}

func threeBoxes() sandbox.FleetOptions {
	options := hosts(host(hostA))
	for _, name := range []string{"a", "b", "c"} {
		options.Instances = append(options.Instances, sandbox.Instance{ID: hostA + "-0000000" + name, Name: name, Host: hostA, GPUs: 1, Status: "shutdown"})
	}
	return options
}

func TestABusyInstanceIsLeftOut(t *testing.T) {
	simulate(t, threeBoxes(), func(w *world) {
		w.snipe(0, "--instance a --name first --detach -- train 60")
		w.snipe(0, "--instance a,b,c -- train 1")
		if got := w.latest().Pool.Lease().Instance; got != hostA+"-0000000b" {
			w.Errorf("it ran on %s", got)
		}
		w.wantSaid("takes one of the others")
		w.wantAccount("running", "shutdown", "shutdown")
		w.must(Stop(w.Context(), w.env, "first"))
	})
}

func TestRunsThatStartTogetherTakeAnInstanceEach(t *testing.T) {
	simulate(t, threeBoxes(), func(w *world) {
		w.wantStatuses(w.together(4, "--instance a,b,c -- train 5"), 0)
		if starts := len(w.market.Requests(sandbox.PathPowerOn)); starts != 4 {
			w.Errorf("%d starts for 4 runs", starts)
		}
		w.wantAccount("shutdown", "shutdown", "shutdown")
	})
}

// logIn is `snipe ssh`.
func (w *world) logIn() {
	w.Helper()
	where, err := Locate(w.env, "")
	w.must(err)
	w.must(where.LogIn(w.Context(), func(ctx context.Context, target remote.Target) error {
		link, err := w.env.Connect(ctx, target, func(_, _ int64) {})
		if err != nil {
			return err
		}
		return link.Close()
	}))
}

func TestSSHAndLogsNeedNoRequest(t *testing.T) {
	for name, line := range map[string]string{"running": "--detach -- train 60", "kept": "--then keep -- train 1"} {
		t.Run(name, func(t *testing.T) {
			simulate(t, hosts(host(hostA)), func(w *world) {
				w.snipe(0, "--type 4090 "+line)
				time.Sleep(time.Minute)
				w.wantNoRequest("ssh", w.logIn)
				w.wantNoRequest("logs", func() { w.must(Logs(w.Context(), w.env, "", false)) })

				file := filepath.Join(w.env.Ledger.Home(), "runs", w.latest().ID, ledger.LoginName)
				info, err := os.Stat(file)
				w.must(err)
				if info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
					w.Errorf("the login's file has the mode %v", info.Mode())
				}
				w.must(Stop(w.Context(), w.env, ""))
				if _, err := os.Stat(file); err == nil {
					w.Error("the login has outlived the lease")
				}
			})
		})
	}
}

func TestARememberedLoginThatFailsIsAskedForAgain(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(0, "--type 4090 --detach -- train 60")
		run := w.latest()
		login, _ := w.env.Ledger.Files().Login(run.ID, 1)
		login.Password = "changed since"
		w.must(w.env.Ledger.Files().SaveLogin(run.ID, 1, login))
		w.logIn()
		w.must(Logs(w.Context(), w.env, "", false))
		w.wantNoRequest("the next login", w.logIn)
		w.must(Stop(w.Context(), w.env, ""))
	})
}
