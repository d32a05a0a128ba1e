package run

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// TestChaos plays seeded histories of faults, and judges each from the market's side.
// SNIPE_CHAOS sets how many; -run 'TestChaos/^17$' replays one of them.
func TestChaos(t *testing.T) {
	histories, err := strconv.Atoi(os.Getenv("SNIPE_CHAOS"))
	if err != nil {
		histories = 40
	}
	for seed := range uint64(histories) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h := newHistory(seed)
			simulateNow(t, h.market(), func(w *world) {
				for _, violation := range h.play(w) {
					w.Error(violation)
				}
			})
		})
	}
}

func TestChaosCatchesPlantedBugs(t *testing.T) {
	for want, plant := range map[string]func(*world){
		// A client that repeats an order whose reply was lost.
		"at once": func(w *world) {
			w.market.SetIdle("", 0) // a long wait first leaves the budget room for the extra request
			time.AfterFunc(5*time.Minute, func() { w.market.SetIdle("", 4) })
			w.market.Stage(sandbox.PathOrder, sandbox.LoseReply)
			w.env.Transport = tamper{w.env.Transport, sandbox.PathOrder, func(send func() (*http.Response, error)) (*http.Response, error) {
				if reply, err := send(); err == nil {
					return reply, nil
				}
				return send()
			}}
		},
		// A machine that comes back on after it was seen off.
		"untold": func(w *world) {
			time.AfterFunc(time.Hour, func() { w.market.PowerOn(w.market.Instances()[1].ID, false) })
		},
	} {
		t.Run(want, func(t *testing.T) {
			h := &history{random: rand.New(rand.NewPCG(0, 0)), line: "--type 4090 -- train 3"}
			simulate(t, h.market(), func(w *world) {
				plant(w)
				if got := strings.Join(h.play(w), "\n"); !strings.Contains(got, want) {
					w.Errorf("violations: %q", got)
				}
			})
		})
	}
}

// tamper puts a bug between the driver and the market.
type tamper struct {
	http.RoundTripper
	path string
	do   func(send func() (*http.Response, error)) (*http.Response, error)
}

func (t tamper) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path != t.path {
		return t.RoundTripper.RoundTrip(r)
	}
	return t.do(func() (reply *http.Response, err error) {
		again := r.Clone(r.Context())
		if again.Body, err = r.GetBody(); err != nil {
			return nil, err
		}
		return t.RoundTripper.RoundTrip(again)
	})
}

// history is one run's luck.
type history struct {
	random *rand.Rand
	line   string
	// faultRate is the share of requests that go wrong, and crashes how often the controller dies.
	faultRate float64
	crashes   int
}

const (
	// theirs is an instance that the user is working on by hand.
	theirs    = hostB + "-00000001"
	dearHost  = "dddddddddd"
	chaosTime = 3 * time.Hour
)

func newHistory(seed uint64) *history {
	h := &history{random: rand.New(rand.NewPCG(seed, 0))}
	h.faultRate, h.crashes = h.random.Float64()*0.4, h.random.IntN(4)
	h.line = "--type 4090 --max-price 2 --timeout 30m" + pick(h, "", " --eager") + pick(h, "", " --detach") +
		pick(h, "", " --then release", " --checkpoint out --store bucket --every 70s") + pick(h, " -- train 3", " -- train 3 1", " -- train 0 1")
	return h
}

func pick[T any](h *history, options ...T) T { return options[h.random.IntN(len(options))] }

// within returns a time that no other timer shares, so that a history replays.
func (h *history) within(d time.Duration) time.Duration {
	return time.Duration(h.random.Int64N(int64(d)))
}

func (h *history) market() sandbox.AutoDLOptions {
	first, second, dear := host(hostA), host(hostB), host(dearHost)
	second.Price, dear.Price = 1900, 2100
	options := hosts(first, second, dear)
	options.Instances = []sandbox.Instance{{ID: theirs, Host: hostB, GPUs: 1, Status: "running"}}
	if h.faultRate > 0 {
		first := &options.Hosts[0]
		first.FreeAfter, first.FailsToBoot, first.Cards = h.random.IntN(6), h.random.IntN(6) == 0, pick(h, 0, 0, 0, sandbox.CardLost)
		options.Hosts[1].FreeAfter, options.ForgetNames = h.random.IntN(12), h.random.IntN(4) == 0
		options.Timing = sandbox.Timing{Listed: h.within(100 * time.Second), Boot: h.within(time.Minute), Stop: h.within(20 * time.Second)}
	}
	return options
}

// stage lays the history's faults in wait.
func (h *history) stage(w *world) {
	if h.faultRate == 0 {
		return
	}
	for range 80 {
		fault := sandbox.Before(func() {})
		if h.random.Float64() < h.faultRate {
			fault = pick(h, sandbox.LoseRequest, sandbox.LoseReply, sandbox.LoseReply, sandbox.ProxyPage, sandbox.Throttle,
				sandbox.Reply(502, "Bad Gateway"), sandbox.Reply(200, `{"code":"ServerBusy","msg":"服务正忙"}`))
		}
		w.market.Stage("", fault)
	}
	at := h.within(8 * time.Minute)
	switch h.random.IntN(6) {
	case 0:
		time.AfterFunc(at, w.market.ExpireToken)
	case 1:
		time.AfterFunc(at, func() { w.machines.cut.Store(true) })
		time.AfterFunc(at+h.within(10*time.Minute), func() { w.machines.cut.Store(false) })
	case 2:
		time.AfterFunc(at, func() {
			for _, instance := range w.market.Instances()[1:] {
				w.market.PowerOff(instance.ID)
			}
		})
	case 3:
		w.interruptAfter(at)
	}
}

// play runs the history and returns the promises that it broke.
func (h *history) play(w *world) (violations []string) {
	h.stage(w)
	ctx, stop := context.WithCancel(w.Context())
	var watching sync.WaitGroup
	watching.Go(func() {
		for ; ctx.Err() == nil && len(violations) == 0; time.Sleep(5 * time.Second) {
			if ours := slices.DeleteFunc(w.market.Instances()[1:], func(i sandbox.Instance) bool { return !i.Billing() }); len(ours) > 1 {
				violations = append(violations, fmt.Sprintf("%s and %s bill at once", ours[0].ID, ours[1].ID))
			}
		}
	})

	j := w.job(h.line)
	for life := range h.crashes + 1 {
		span := chaosTime
		if life < h.crashes {
			span = h.within(4 * time.Minute)
		}
		ctx, kill := context.WithTimeout(w.Context(), span)
		if _, err := w.env.Ledger.Find(""); msg.NoRuns.Is(err) {
			_, _ = Start(ctx, w.env, j) // how it ends is not judged, only what it leaves
		} else {
			_, _ = Resume(ctx, w.env, "", j.Detach)
		}
		if kill(); span == chaosTime && ctx.Err() == context.DeadlineExceeded {
			w.Error("the run hangs")
		}
		time.Sleep(h.within(pick(h, 20*time.Second, 5*time.Minute)))
	}
	time.Sleep(70 * time.Minute)
	stop()
	watching.Wait()
	return append(violations, judge(w)...)
}

func judge(w *world) (violations []string) {
	for _, instance := range w.market.Instances() {
		told := slices.ContainsFunc(w.seen("billing"), func(e event.Event) bool {
			billing, _ := e.Body.(*event.Billing)
			// An order that could not be settled is reported by the name that it was given.
			return !billing.Intended && (billing.Instance == instance.ID || msg.OrderUnsettled.Is(billing.Reason))
		})
		switch {
		case instance.ID == theirs && (instance.Status != "running" || !instance.StopsAt.IsZero()):
			violations = append(violations, "the user's own instance was touched")
		case instance.Host == dearHost:
			violations = append(violations, "an order was above the limit")
		case instance.ID != theirs && instance.Billing() && !told:
			violations = append(violations, instance.ID+" bills untold")
		}
	}
	return violations
}
