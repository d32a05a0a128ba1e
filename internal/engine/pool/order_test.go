package pool

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func soldOut() sandbox.FleetOptions {
	h := host(hostA)
	h.Idle = 0
	return hosts(h)
}

func TestAWholeRunWithALostOrderReply(t *testing.T) {
	simulate(t, soldOut(), func(w *world) {
		testfiles.Tree{"code/train.py": "pass"}.Write(w, w.dir)
		time.AfterFunc(5*time.Minute, func() { w.market.SetIdle(hostA, 2) })
		w.market.Stage(sandbox.PathOrder, sandbox.LoseReply)
		w.market.Stage(sandbox.PathList, sandbox.Before(func() {}), sandbox.ProxyPage, sandbox.Reply(502, "Bad Gateway"))

		w.snipe(0, "--type 4090 --gpus 2 --max-price 2.2 --workdir code --checkpoint out --store bucket --every 1001s --output results -- train 60")

		w.wantAccount("shutdown")
		w.wantChat("Got 2 × RTX 4090", "Job finished in 1h")
		testfiles.Tree{"train.py": "pass", "results/summary": "done"}.Check(w, w.dir+"/code")
		if orders, saves := w.spent(), len(w.seen("checkpoint")); orders != 1 || saves != 60 {
			w.Errorf("%d orders and %d checkpoints", orders, saves)
		}
		w.wantSaid("it cost about ¥3.8")

		state := w.latest()
		stored, err := w.env.Ledger.Events(state.ID)
		w.must(err)
		var types []string
		for _, e := range stored {
			if kind := e.Body.Type(); kind != "notice" && kind != "warning" {
				types = append(types, kind)
			}
		}
		want := []string{"poll", "ordered", "acquired", "verified", "started", "checkpoint", "saving", "checkpoint", "finished", "stopped"}
		if !slices.Equal(slices.Compact(types), want) || state.Closed.IsZero() {
			w.Errorf("the ledger has %v, closed %v", types, state.Closed)
		}
	})
}

func TestThirtyRetriesBackOffToAMinute(t *testing.T) {
	simulate(t, soldOut(), func(w *world) {
		w.snipe(msg.StatusGaveUp, "--type 4090 --max-retries 30")
		w.wantSaid("30 polls will last about 25 minutes")
		w.wantChat("Gave up after 30")
		polls := w.market.Requests(sandbox.PathPoll)
		for i := 1; i < len(polls); i++ {
			if gap := polls[i].At.Sub(polls[i-1].At); gap < 6666*time.Millisecond || gap > time.Minute || i > 8 && gap < 55*time.Second {
				w.Errorf("look %d came after %v", i+1, gap)
			}
		}
		if took := time.Since(polls[0].At); len(polls) != 30 || took < 23*time.Minute || took > 25*time.Minute {
			w.Errorf("%d looks in %v", len(polls), took)
		}
	})
}

func TestAnEagerHuntKeepsARequestForTheOrder(t *testing.T) {
	simulate(t, soldOut(), func(w *world) {
		time.AfterFunc(10*time.Minute, func() { w.market.SetIdle(hostA, 1) })
		w.snipe(0, "--type 4090 --eager -- train 1")
		polls, order := w.market.Requests(sandbox.PathPoll), w.market.Requests(sandbox.PathOrder)[0]
		if lag := order.At.Sub(polls[len(polls)-1].At); len(polls) < 82 || lag > 300*time.Millisecond {
			w.Errorf("%d looks, and the order came %v after the last", len(polls), lag)
		}
	})
}

func TestErrorsBackOffAndAreNoPolls(t *testing.T) {
	simulate(t, soldOut(), func(w *world) {
		w.market.Stage(sandbox.PathPoll, sandbox.Throttle, sandbox.LoseRequest, sandbox.ProxyPage)
		w.snipe(msg.StatusGaveUp, "--type 4090 --eager --max-retries 2")
		if polls := w.market.Requests(sandbox.PathPoll); len(polls) != 5 || polls[1].At.Sub(polls[0].At) < 90*time.Second {
			w.Errorf("polls: %v", polls)
		}
	})
}

func TestTimeoutFollowsTheWallClock(t *testing.T) {
	simulate(t, soldOut(), func(w *world) {
		began := time.Now()
		w.env.Now = func() time.Time { // the laptop sleeps for a day after five minutes
			if time.Since(began) > 5*time.Minute {
				return time.Now().Add(24 * time.Hour)
			}
			return time.Now()
		}
		time.AfterFunc(5*time.Minute, func() { w.market.SetIdle(hostA, 1) })
		w.snipe(msg.StatusGaveUp, "--type 4090 --timeout 2h")
		w.wantAccount()
	})
}

func TestTwoHuntsShareOneRateLimit(t *testing.T) {
	simulate(t, soldOut(), func(w *world) {
		done := make(chan int)
		for range 2 {
			j := w.job("--type 4090 --eager --timeout 10m")
			go func() {
				status, _ := Start(w.Context(), w.env, j)
				done <- status
			}()
		}
		if a, b := <-done, <-done; a != msg.StatusGaveUp || b != a || len(w.market.Requests("")) < 80 {
			w.Errorf("statuses %d and %d after %d requests", a, b, len(w.market.Requests("")))
		}
	})
}

func TestALostRaceGoesOnHunting(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.market.Stage(sandbox.PathOrder, sandbox.Before(func() { w.market.SetIdle(hostA, 0) }))
		time.AfterFunc(3*time.Minute, func() { w.market.SetIdle(hostA, 1) })
		w.snipe(0, "--type 4090 -- train 1")
		w.wantAccount("shutdown")
		if w.spent() != 2 || w.latest().Attempt().Number != 1 {
			w.Errorf("%d orders, attempts %+v", w.spent(), w.latest().Attempts)
		}
	})
}

func TestTheBestOfferWithinTheLimitIsTaken(t *testing.T) {
	dear, cheap, second, few := host("dddddddddd"), host(hostB), host("3333333333"), host("ffffffffff")
	dear.Price, second.Model, second.Price, few.Idle, few.Price = 2000, "RTX 3090", 1320, 1, 1000
	simulate(t, hosts(second, dear, few, cheap), func(w *world) {
		w.snipe(0, "--type 4090,3090 --gpus 2 -- train 1")
		w.snipe(0, "--type 4090,3090 --gpus 2 --max-price 1.879 -- train 1")
		if got := w.market.Instances(); got[0].Host != cheap.ID || got[1].Host != second.ID {
			w.Errorf("took %+v", got)
		}
	})
}

func TestAFreeHostOnALaterPageIsFound(t *testing.T) {
	offline := host(hostA)
	offline.Offline = true
	options := hosts(offline, offline, offline, host(hostB))
	options.PageSize = 1
	simulate(t, options, func(w *world) { w.snipe(0, "--type 4090 --max-retries 6 -- train 1") })
}

func TestATariffMakesTheHuntWaitForItsHour(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		time.Sleep(23*time.Hour + 30*time.Minute) // 07:30 in Shanghai, when the limit is ¥1.32
		w.snipe(0, "--type 4090 --tariff autodl-4090 -- train 1")
		w.wantSaid("Only the price limit keeps you waiting")
		if at := w.market.Requests(sandbox.PathOrder)[0].At.UTC(); at.Hour() != 0 || at.Minute() > 1 {
			w.Errorf("ordered at %v", at)
		}
	})
}

func TestAPriceThatTurnsOutHigherStopsTheMachine(t *testing.T) {
	options := hosts(host(hostA))
	options.Surcharge = 500
	simulate(t, options, func(w *world) {
		w.snipe(msg.StatusGaveUp, "--type 4090 --gpus 2 --max-price 2.2 --max-retries 3 -- train 1")
		w.wantSaid("it costs ¥2.38 per GPU-hour, over the limit of ¥2.20")
		w.wantAccount()
	})
}

func TestAnOrderThatNeverArrivedIsWaitedOutBeforeTheNext(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.market.Stage(sandbox.PathOrder, sandbox.LoseRequest)
		w.snipe(0, "--type 4090 -- train 1")
		w.wantAccount("shutdown")
		if orders := w.market.Requests(sandbox.PathOrder); len(orders) != 2 || orders[1].At.Sub(orders[0].At) < reconcileTime {
			w.Errorf("orders: %v", orders)
		}
	})
}

func TestFailedListingsProveNothing(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.market.Stage(sandbox.PathOrder, func(rw http.ResponseWriter, serve func(http.ResponseWriter)) {
			w.market.Stage(sandbox.PathList, slices.Repeat([]sandbox.Fault{sandbox.Reply(200, `{"code":"Success","data":null}`)}, 15)...)
			sandbox.LoseReply(rw, serve)
		})
		w.snipe(msg.StatusFailed, "--type 4090 -- train 1")
		w.wantChat("MAY BE BILLING")
		w.wantAccount("running")

		w.resume(0)
		w.wantAccount("shutdown")
	})
}

func TestAnInstanceThatOnlyMayBeOursIsLeftAlone(t *testing.T) {
	options := hosts(host(hostA))
	options.ForgetNames = true
	simulate(t, options, func(w *world) {
		w.market.Stage(sandbox.PathOrder, sandbox.LoseReply)
		w.snipe(msg.StatusFailed, "--type 4090 -- train 1")
		w.wantAccount("running")
		w.wantChat(w.market.Instances()[0].ID + " IS BILLING")
	})
}

func TestAnOrderThatShowsUpLateIsStopped(t *testing.T) {
	options := hosts(host(hostA))
	options.Timing = sandbox.Timing{Listed: 100 * time.Second, Boot: 21 * time.Second, Stop: 7 * time.Second}
	simulate(t, options, func(w *world) {
		w.market.Stage(sandbox.PathOrder, func(rw http.ResponseWriter, serve func(http.ResponseWriter)) {
			time.AfterFunc(time.Minute, func() { serve(discard{}) })
			sandbox.LoseRequest(rw, serve)
		})
		w.snipe(0, "--type 4090 -- train 1")
		w.wantAccount("shutdown", "shutdown")
		w.wantSaid("after all")
	})
}

type discard struct{}

func (discard) Header() http.Header         { return http.Header{} }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}

func TestACrashAtAnyStepResumesOnTheSameMachine(t *testing.T) {
	for _, after := range []string{"warning", "ordered", "acquired", "verified", "started", "log", "finished"} {
		t.Run(after, func(t *testing.T) {
			simulate(t, hosts(host(hostA)), func(w *world) {
				w.market.Stage(sandbox.PathOrder, sandbox.LoseReply)
				w.crash(after, "--type 4090 -- train 40")
				time.Sleep(10 * time.Second)
				w.resume(0)
				w.wantAccount("shutdown")
				if got := w.output(); w.spent() != 1 || len(got) != 111 || len(w.seen("started")) != 1 {
					w.Errorf("%d orders, output %q", w.spent(), got)
				}
			})
		})
	}
}

func TestTheBillEndsWhereverTheControllerDies(t *testing.T) {
	for _, after := range []string{"acquired", "verified", "started", "finished"} {
		t.Run(after, func(t *testing.T) {
			simulate(t, hosts(host(hostA)), func(w *world) {
				w.crash(after, "--type 4090 -- train 5")
				time.Sleep(market.UsualBootTime + lease.SSHTimeout + 12*time.Minute)
				w.wantAccount("shutdown")
			})
		})
	}
}

func TestBadMachinesAreStoppedAndAvoided(t *testing.T) {
	half, dead, good := host(hostA), host(hostB), host("cccccccccc")
	half.Cards, dead.FailsToBoot, dead.Price, good.Price = sandbox.HalfMemory, true, 1900, 2000
	simulate(t, hosts(half, dead, good), func(w *world) {
		w.snipe(0, "--type 4090 -- train 1")
		w.wantSaid("12282 MiB of memory instead of 24576")
		w.wantSaid("shutdown_by_starting_error")
		if w.wantAccount("shutdown"); w.spent() != 3 || w.seen("started")[0].Attempt != 3 {
			w.Errorf("%d orders", w.spent())
		}
	})
}

func TestMachinesThatNeverAnswerEndTheRun(t *testing.T) {
	simulate(t, hosts(host(hostA), host(hostB), host("cccccccccc"), host("dddddddddd")), func(w *world) {
		w.machines.Cut.Store(true)
		w.snipe(msg.StatusFailed, "--type 4090 -- train 1")
		// Their owner has had the ssh line for minutes, so they are not deleted.
		if w.wantAccount("shutdown", "shutdown", "shutdown"); w.spent() != maxBadMachines {
			w.Errorf("%d orders", w.spent())
		}
	})
}

func TestMyInstanceIsPoweredOnWhenItsHostHasRoom(t *testing.T) {
	simulate(t, withMyBox("shutdown", 0, false), func(w *world) {
		time.AfterFunc(4*time.Minute, func() { w.market.SetIdle(hostA, 1) })
		w.market.Stage(sandbox.PathPowerOn, sandbox.Before(func() { w.market.SetIdle(hostA, 0) }))
		time.AfterFunc(8*time.Minute, func() { w.market.SetIdle(hostA, 1) })
		w.snipe(0, "--instance my-box -- train 1")
		if w.wantAccount("shutdown"); w.spent() != 2 || len(w.market.Requests(sandbox.PathPoll)) != 0 {
			w.Errorf("requests: %v", w.market.Requests(""))
		}
	})
}

func TestAnInstanceOnWithoutAGPUNeedsConsent(t *testing.T) {
	simulate(t, withMyBox("running", 0, true), func(w *world) {
		w.refused(msg.NeedsRestart, "--instance my-box -- train 1")
		w.env.Confirm = func(context.Context, *msg.Message) bool { return false }
		w.refused(msg.NeedsRestart, "--instance my-box -- train 1")

		w.env.Confirm = func(context.Context, *msg.Message) bool { return true }
		time.AfterFunc(10*time.Minute, func() {
			w.wantAccount("running") // not before there is a card to restart for
			w.market.SetIdle(hostA, 1)
		})
		w.snipe(0, "--instance my-box --max-price 2 -- train 1")
		w.wantAccount("shutdown")
	})
}

func TestAnInstanceThatOthersStartIsNotOurs(t *testing.T) {
	simulate(t, withMyBox("shutdown", 0, false), func(w *world) {
		time.AfterFunc(2*time.Minute, func() { w.market.PowerOn(myBox, false) })
		w.snipe(msg.StatusFailed, "--instance my-box -- train 1")
		w.wantAccount("running")

		w.snipe(0, "--instance my-box -- train 1")
		time.Sleep(time.Hour)
		w.wantAccount("running")

		w.snipe(0, "--instance my-box --then stop -- train 1")
		w.wantAccount("shutdown")
	})
}

func TestAPowerOnWithoutAnAnswerProvesNoOwnership(t *testing.T) {
	simulate(t, withMyBox("shutdown", 1, false), func(w *world) {
		w.market.Stage(sandbox.PathPowerOn, sandbox.LoseReply)
		w.snipe(msg.StatusFailed, "--instance my-box -- train 1")
		w.wantChat(myBox + " IS BILLING")
	})
}

func TestPreflightRefusesBeforeSpending(t *testing.T) {
	simulate(t, withMyBox("shutdown", 4, false), func(w *world) {
		w.refused(msg.UnknownName, "--type 4900")
		w.refused(msg.UnknownName, "--type 4090 --region mars")
		w.refused(msg.UnknownName, "--instance mybox")
		w.refused(msg.InstanceMismatch, "--instance my-box --gpus 2")
		w.refused(msg.WorkdirMissing, "--type 4090 --workdir nowhere -- train 1")
		w.refused(msg.CannotSend, "--type 4090 --data nowhere -- train 1")
		w.refused(msg.NotConfigured, "--type 4090 --checkpoint out --store buckte -- train 1")
		w.refused(msg.ReleaseNeedsStore, "--type 4090 --checkpoint out --store bucket --then release -- train 1")
		w.refused(msg.TariffNeedsBids, "--type 4090 --tariff spot")
		w.refused(msg.WrongCurrency, "--type 4090 --max-price $1")
		w.snipe(msg.StatusUsage, "--type 4090 --gpus 9")
		w.market.SetBalance(0)
		time.Sleep(2 * time.Minute) // runs share a balance for a minute
		w.refused(msg.EmptyBalance, "--type 4090")
		w.market.ExpireToken()
		w.refused(msg.BadToken, "--type 4090")
	})
}

func TestADryRunOrdersNothing(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		_, err := DryRun(w.Context(), w.env, w.job("--type 4090 --gpus 2"))
		w.must(err)
		if offer, ok := w.seen("offer")[0].Body.(*event.Offer); !ok || offer.Host != hostA || offer.Written() != "¥1.88" {
			w.Errorf("offer: %+v", offer)
		}
		if _, err := DryRun(w.Context(), w.env, w.job("--type 4090 --max-price 1")); !msg.NothingToTake.Is(err) || w.spent() != 0 {
			w.Errorf("got %v after %d orders", err, w.spent())
		}
		w.wantChat()
	})
}

func TestALatecomerIsStoppedAlsoDuringALongHunt(t *testing.T) {
	options := hosts(host(hostA))
	options.Hosts[0].Idle, options.Timing = 1, sandbox.Timing{Listed: 150 * time.Second, Boot: 21 * time.Second, Stop: 7 * time.Second}
	simulate(t, options, func(w *world) {
		w.market.Stage(sandbox.PathOrder, sandbox.LoseReply)
		time.AfterFunc(6*time.Minute, func() { w.market.SetIdle(hostA, 0) })
		time.AfterFunc(7*time.Minute, func() {
			if w.market.Instances()[0].Billing() {
				w.Error("the latecomer still bills")
			}
		})
		_, err := Start(w.Context(), w.env, w.job("--type 4090 --timeout 10m -- train 3"))
		w.must(err)
		w.wantSaid("after all")
	})
}

func TestResumingHoursLaterDeletesAndStopsNothingOfTheOwners(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.crash("acquired", "--type 4090 -- train 1")
		time.Sleep(time.Hour)
		w.market.PowerOn(w.market.Instances()[0].ID, true)
		time.Sleep(time.Hour)
		w.must(Stop(w.Context(), w.env, ""))
		w.wantAccount("running")

		w.crash("ordered", "--type 4090 --max-retries 1 -- train 1")
		time.Sleep(time.Hour)
		w.market.PowerOff(w.market.Instances()[1].ID)
		time.Sleep(time.Hour)
		w.resume(msg.StatusGaveUp)
		w.wantAccount("running", "shutdown")
	})
}

func TestConsentIsForTheInstanceThatWasAskedAbout(t *testing.T) {
	options := withMyBox("running", 0, true)
	options.Hosts = append(options.Hosts, host(hostB))
	options.Hosts[1].Idle = 0
	options.Instances = append(options.Instances, sandbox.Instance{ID: hostB + "-1", Name: "other", Host: hostB, GPUs: 1, Status: "shutdown"})
	simulate(t, options, func(w *world) {
		w.env.Confirm = func(context.Context, *msg.Message) bool { return true }
		time.AfterFunc(time.Minute, func() { w.market.PowerOn(hostB+"-1", true) })
		time.AfterFunc(3*time.Minute, func() { w.market.SetIdle(hostB, 1) })
		w.snipe(msg.StatusGaveUp, "--instance my-box,other --timeout 10m -- train 1")
		w.wantAccount("running", "running")
	})
}

func TestMyInstanceGetsThreeBoots(t *testing.T) {
	options := withMyBox("shutdown", 1, false)
	options.Hosts[0].FailsToBoot = true
	simulate(t, options, func(w *world) {
		if w.snipe(msg.StatusFailed, "--instance my-box -- train 1"); w.spent() != maxBadMachines {
			w.Errorf("%d power-ons", w.spent())
		}
	})
}
