package runpod_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/markettest"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/providertest"
	"github.com/gpu-snipe/snipe/provider/runpod"
)

const rtx4090 = "NVIDIA GeForce RTX 4090"

func request() provider.Request {
	return provider.Request{Models: []string{rtx4090}, GPUs: 2, PublicKey: "ssh-ed25519 AAAAsnipe"}
}

func TestConformance(t *testing.T) {
	providertest.Run(t, func(t *testing.T) providertest.Market {
		return markettest.Connect(t, runpod.Driver(), sandbox.FleetOptions{Timing: sandbox.RealTiming}).ForSuite(request())
	})
}

func onFake(t *testing.T, fleet sandbox.FleetOptions, story func(*testing.T, markettest.Market)) {
	synctest.Test(t, func(t *testing.T) { story(t, markettest.Connect(t, runpod.Driver(), fleet)) })
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestRepliesToAnOrder(t *testing.T) {
	onFake(t, sandbox.FleetOptions{}, func(t *testing.T, m markettest.Market) {
		search := must(m.Search(t.Context(), request()))
		offer := must(search.Look(t.Context(), 1)).Offers[0]
		for _, c := range []struct {
			status      int
			body, words string
			kind        error
		}{
			{400, `{"title":"Bad Request","detail":"mounts conflict"}`, "mounts conflict", provider.ErrRefused},
			{400, `{"title":"Bad Request","detail":"This machine does not have the resources to deploy your pod"}`, "resources", provider.ErrNoCapacity},
			{400, `{"title":"Bad Request","detail":"There are no instances currently available"}`, "currently", provider.ErrNoCapacity},
			{400, `{"title":"Bad Request","detail":"create pod: No instances available"}`, "available", provider.ErrNoCapacity},
			{403, `{"title":"Forbidden"}`, "Forbidden", provider.ErrRefused},
			{422, `{"title":"Unprocessable Entity","errors":["$: no 'x'"]}`, "no 'x'", provider.ErrRefused},
			{500, `{"title":"Oops","detail":"no longer any instances available"}`, "Oops", provider.ErrOutcomeUnknown},
			{400, `<h1>Bad Request</h1>`, "<h1>", provider.ErrOutcomeUnknown},
			{201, `{"pod":{"env":{"ANY":"hush"}}}`, `"pod"`, provider.ErrOutcomeUnknown},
		} {
			m.Fleet.Stage("", sandbox.Reply(c.status, c.body))
			_, err := search.Acquire(t.Context(), offer, "x")
			if !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.words) || strings.Contains(err.Error(), "hush") {
				t.Errorf("%s: %v", c.body, err)
			}
		}
	})
}

func TestAListingIsWholeOrAnError(t *testing.T) {
	onFake(t, sandbox.FleetOptions{PageSize: 1}, func(t *testing.T, m markettest.Market) {
		for range 3 {
			m.Fleet.Order("rp1", "by hand")
		}
		if claims := must(m.Claims(t.Context())); len(claims) != 3 {
			t.Errorf("%+v", claims)
		}
		for _, body := range []string{`{}`, `{"pods":null}`, `{"pods":[{}]}`, `{"pods":[],"pagination":{"hasNextPage":true}}`} {
			m.Fleet.Stage("", sandbox.Before(func() {}), sandbox.Reply(http.StatusOK, body))
			if claims, err := m.Claims(t.Context()); !errors.Is(err, provider.ErrUnavailable) {
				t.Errorf("%s: %v, %v", body, claims, err)
			}
		}
	})
}

func TestPodsAreReadWithCare(t *testing.T) {
	onFake(t, sandbox.FleetOptions{}, func(t *testing.T, m markettest.Market) {
		m.Fleet.Stage("", sandbox.Reply(http.StatusOK, `{"pods":[
			{"id":"proxied","status":"RUNNING","gpu":{"id":"X","count":2},"cost":1.399999976,"ssh":{"proxy":{"host":"p","port":22},"direct":null}},
			{"id":"stopped","status":"EXITED","disk":40,"mounts":{"persistent":{"size":72,"path":"/workspace"}}},
			{"id":"costly","status":"ERROR","cost":1,"startedAt":"2026-10-01T08:01:00Z","mounts":{"network":[{"volumeId":"v","path":"/net"}]}},
			{"id":"cardless","status":"RUNNING","gpu":{"id":"X","count":0}},
			{"id":"gone","status":"TERMINATED"}]}`))
		claims := must(m.Claims(t.Context()))
		if len(claims) != 4 || claims[0].Login.Port != 0 || claims[0].Price.String() != "$0.70" || claims[1].DiskPrice.String() != "$0.02" ||
			claims[1].Volume != "/workspace" || claims[2].State.Off() || claims[2].Volume != "/net" || !claims[3].WithoutGPU {
			t.Errorf("%+v", claims)
		}
	})
}

func TestABalanceThatCannotBeToldBarsNobody(t *testing.T) {
	onFake(t, sandbox.FleetOptions{}, func(t *testing.T, m markettest.Market) {
		wallet, _ := provider.As[provider.Wallet](m.Provider)
		for _, reply := range []sandbox.Fault{sandbox.Reply(403, `{"title":"Forbidden"}`), sandbox.Reply(200, `{"balanceAmount":0,"billingMode":"OTHER"}`)} {
			m.Fleet.Stage("", reply)
			if must(wallet.Balance(t.Context())) != (bidding.Money{}) {
				t.Error("a balance was made up")
			}
		}
	})
}

func TestRegionsAndImagesAreChecked(t *testing.T) {
	onFake(t, sandbox.FleetOptions{}, func(t *testing.T, m markettest.Market) {
		for field, bad := range map[string]provider.Request{"region": {Regions: []string{"EU-CZ-2"}}, "image": {Image: "PyTorch/2.5.1"}} {
			_, err := m.Search(t.Context(), bad)
			if name, ok := errors.AsType[*provider.NameError](err); !ok || name.Field != field {
				t.Errorf("%s: %v", field, err)
			}
		}
		wanted := request()
		wanted.Regions = []string{"eu-ro-1", "us-tx-3"}
		search := must(m.Search(t.Context(), wanted))
		offers := must(search.Look(t.Context(), 1)).Offers
		if len(offers) != 2 || offers[0].Idle != 0 || offers[1].Idle != 2 {
			t.Fatalf("%+v", offers)
		}
		must(search.Acquire(t.Context(), offers[1], "x"))
		if host := m.Fleet.Instances()[0].Host; host != "rp2" {
			t.Errorf("it went to %s", host)
		}
	})
}

func TestTheCloudIsAnOption(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := sandbox.FakeMarketOf("runpod")
		cheap := sandbox.Host{ID: "cheap", Model: rtx4090, RentMode: "COMMUNITY", Total: 4, Idle: 4, Price: 340}
		fleet := sandbox.NewAutoDL(sandbox.FleetOptions{Hosts: append([]sandbox.Host{cheap}, fake.Hosts...), Machines: &sandbox.NoMachines{}}).Fleet
		defer fleet.Close()
		config := provider.Config{Token: sandbox.Token, HTTP: &http.Client{Transport: sandbox.Transport{Handler: fake.Serve(fleet)}}, Options: map[string]string{"cloud": "community"}}
		market := must(runpod.Driver().Open(config))
		search := must(market.Search(t.Context(), request()))
		offer := must(search.Look(t.Context(), 1)).Offers[0]
		must(search.Acquire(t.Context(), offer, "x"))
		time.Sleep(time.Second)
		starter, _ := provider.As[provider.Starter](market)
		claim := must(market.Claims(t.Context()))[0]
		if quote := must(starter.Quote(t.Context(), claim)); offer.Price.String() != "$0.34" || claim.Price != offer.Price || quote != offer.Price {
			t.Errorf("offered at %v, listed at %v, quoted at %v", offer.Price, claim.Price, quote)
		}
		config.Options["cloud"] = "public"
		if _, err := runpod.Driver().Open(config); !errors.Is(err, provider.ErrRefused) || !strings.Contains(err.Error(), "secure or community") {
			t.Error(err)
		}
	})
}

func TestAStoppedPodIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := markettest.Connect(t, runpod.Driver(), sandbox.FleetOptions{})
		id := m.Fleet.Order("rp1", "mine")
		time.Sleep(time.Minute)
		m.Fleet.PowerOff(id)
		time.Sleep(100 * 24 * time.Hour)
		if gone := m.Fleet.Released(); len(gone) > 0 || len(must(m.Claims(t.Context()))) != 1 {
			t.Errorf("released: %+v", gone)
		}
	})
}
