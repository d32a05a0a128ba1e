package pool

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

func TestRefusalsWithAnUnknownCodeAreQuotedAndEndNoHunt(t *testing.T) {
	const words = "维护中, back soon"
	for name, path := range map[string]string{
		"autodl-pro": sandbox.ProPathOrder, "compshare": sandbox.CompShareOrder, "lambda": sandbox.LambdaPathOrder, "runpod": sandbox.RunPodPathOrder,
	} {
		t.Run(name, func(t *testing.T) {
			fake := sandbox.FakeMarketOf(name)
			simulateOn(t, on(name), func(w *world) {
				w.market.Stage(path, slices.Repeat([]sandbox.Fault{fake.RefuseUnknown(words)}, 2*maxRefusals)...)
				w.snipe(0, "--type "+fake.Type+" --eager -- train 1")
				w.wantTold(1, words)
				if orders := w.market.Requests(path); orders[2*maxRefusals].At.Sub(orders[2*maxRefusals-1].At) < time.Minute {
					w.Errorf("the orders were not spaced out: %v", orders)
				}
			})
		})
	}
}

func TestAHostThatRefusesAPowerOnInUnknownWordsIsWaitedFor(t *testing.T) {
	simulate(t, withMyBox("shutdown", 4, false), func(w *world) {
		w.market.Stage(sandbox.PathPowerOn, slices.Repeat([]sandbox.Fault{sandbox.AutoDLRefuseUnknown("主机维护中")}, 2*maxRefusals)...)
		w.snipe(0, "--instance my-box -- train 1")
		w.wantTold(1, "主机维护中")
	})
}

// spoiler spoils every request whose path and body have certain texts.
type spoiler struct {
	http.RoundTripper
	path, text string
	fault      sandbox.Fault
}

func (s spoiler) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path != s.path {
		return s.RoundTripper.RoundTrip(r)
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	if r.Body = io.NopCloser(bytes.NewReader(body)); !bytes.Contains(body, []byte(s.text)) {
		return s.RoundTripper.RoundTrip(r)
	}
	return sandbox.Transport{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { s.fault(w, nil) })}.RoundTrip(r)
}

func (w *world) spoil(path, text string, fault sandbox.Fault) {
	w.env.Transport = spoiler{w.env.Transport, path, text, fault}
}

var autoDLBadParameter = sandbox.Reply(http.StatusOK, `{"code":"RequestParameterIsWrong","msg":"请求参数错误"}`)

func TestAHostWhoseOrdersFailIsGivenUpAndTheOthersAreWaitedFor(t *testing.T) {
	for name, fault := range map[string]sandbox.Fault{"refused": autoDLBadParameter, "unanswered": sandbox.LoseRequest} {
		t.Run(name, func(t *testing.T) {
			simulate(t, hosts(host(hostA), host(hostB)), func(w *world) {
				w.spoil(sandbox.PathOrder, hostA, fault)
				w.market.SetIdle(hostB, 0)
				time.AfterFunc(20*time.Minute, func() { w.market.SetIdle(hostB, 1) })
				w.snipe(0, "--type 4090 -- train 1")
				w.wantTold(1, "goes on without "+hostA)
				w.wantSaid("its orders are refused")
			})
		})
	}
}

func TestAHuntThatCannotGoOnEndsWithTheMarketsWords(t *testing.T) {
	t.Run("its only host refuses", func(t *testing.T) {
		simulate(t, hosts(host(hostA)), func(w *world) {
			w.spoil(sandbox.PathOrder, "", autoDLBadParameter)
			w.snipe(msg.StatusFailed, "--type 4090 -- train 1")
			w.wantTold(1, "请求参数错误")
		})
	})
	t.Run("no order is answered", func(t *testing.T) {
		many := hosts(host(hostA), host(hostB), host("cccccccccc"), host("dddddddddd"), host("eeeeeeeeee"), host("ffffffffff"))
		simulate(t, many, func(w *world) {
			w.market.Stage(sandbox.PathOrder, slices.Repeat([]sandbox.Fault{sandbox.LoseRequest}, maxRefusals)...)
			w.snipe(msg.StatusFailed, "--type 4090 -- train 1")
			w.wantTold(1, "5 orders in a row had no clear answer")
		})
	})
}

func TestAMarketWhoseOrdersGoUnansweredEndsNoOthersHunt(t *testing.T) {
	simulateOn(t, both(), func(w *world) {
		w.spoil(sandbox.PathOrder, "", sandbox.LoseRequest)
		w.vast.TakeOnDemand(cheap, true)
		w.vast.TakeOnDemand(spare, true)
		time.AfterFunc(20*time.Minute, func() { w.vast.TakeOnDemand(spare, false) })
		w.snipe(0, "--type 4090 -- train 1")
		w.wantSaid("Going on without sandbox")
	})
}

func TestAPageThatFailsHidesNoOther(t *testing.T) {
	offline := host(hostA)
	offline.Offline = true
	options := hosts(offline, offline, host(hostB))
	options.PageSize = 1
	for name, fault := range map[string]sandbox.Fault{"refused": autoDLBadParameter, "garbled": sandbox.ProxyPage} {
		t.Run(name, func(t *testing.T) {
			simulate(t, options, func(w *world) {
				w.spoil(sandbox.PathPoll, `"page_index":2`, fault)
				_, err := DryRun(w.Context(), w.env, w.job("--type 4090"))
				if w.must(err); !strings.Contains(w.transcript(), "could not be read (page 2: ") {
					w.Error("the dry run did not name the page")
				}
				w.snipe(0, "--type 4090 --timeout 10m -- train 1")
			})
		})
	}
}
