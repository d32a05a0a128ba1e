package lambda_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/markettest"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/lambda"
	"github.com/gpu-snipe/snipe/provider/providertest"
)

const a10, key = "A10 (24 GB PCIe)", "ssh-ed25519 AAAAsnipe snipe"

func TestConformance(t *testing.T) {
	providertest.Run(t, func(t *testing.T) providertest.Market {
		fleet := sandbox.FleetOptions{Timing: sandbox.Timing{Listed: 30 * time.Second, Boot: 25 * time.Minute, Stop: time.Minute}}
		return markettest.Connect(t, lambda.Driver(), fleet).ForSuite(provider.Request{Models: []string{a10}, GPUs: 2})
	})
}

func onFake(t *testing.T, story func(*testing.T, markettest.Market)) {
	synctest.Test(t, func(t *testing.T) { story(t, markettest.Connect(t, lambda.Driver(), sandbox.FleetOptions{})) })
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTypesAreReadPerCardWithTheirProcessor(t *testing.T) {
	onFake(t, func(t *testing.T, m markettest.Market) {
		stock := sandbox.Reply(http.StatusOK, `{"data":{
			"a":{"instance_type":{"name":"gpu_3x_gh200","gpu_description":"GH200 (96 GB)","price_cents_per_hour":100,"specs":{"gpus":3}},
				"regions_with_capacity_available":[{"name":"us-east-3"},{"name":"us-west-1"}]},
			"b":{"instance_type":{"name":"gpu_3x_new","architecture":"arm64","gpu_description":"New","price_cents_per_hour":300,"specs":{"gpus":3}}}}}`)
		m.Fleet.Stage("", stock, stock)
		search := must(m.Search(t.Context(), provider.Request{GPUs: 3, Regions: []string{"US-East-3"}}))
		offers := must(search.Look(t.Context(), 1)).Offers
		if len(offers) != 2 {
			t.Fatalf("%+v", offers)
		}
		want := provider.Model{Name: "GH200 (96 GB)", MemoryBytes: 96 << 30, Arch: "arm64"}
		if o := offers[0]; o.Model != want || o.Price.String() != "$0.333334" || o.Region != "us-east-3" || o.Idle != 3 {
			t.Errorf("%+v", o)
		}
		if o := offers[1]; o.Model.Arch != "arm64" || o.Idle != 0 {
			t.Errorf("%+v", o)
		}
	})
}

func TestWhatCanNeverBeMetIsRefusedAtOnce(t *testing.T) {
	onFake(t, func(t *testing.T, m markettest.Market) {
		for words, request := range map[string]provider.Request{
			"8 × A10":         {GPUs: 3},
			"512 GiB of disk": {DiskBytes: 600 << 30},
			"no region":       {Regions: []string{"US"}},
			"no image":        {Image: "pytorch/pytorch:2"},
		} {
			request.Models, request.PublicKey = []string{a10}, key
			if _, err := m.Search(t.Context(), request); !provider.Undone(err) || !strings.Contains(err.Error(), words) {
				t.Errorf("%+v: %v", request, err)
			}
		}
		if n := len(m.Fleet.Requests(sandbox.LambdaPathKeys)); n > 0 {
			t.Errorf("%d calls about keys", n)
		}
	})
}

func TestAKeyIsAddedOnceEvenIfTheReplyIsLost(t *testing.T) {
	onFake(t, func(t *testing.T, m markettest.Market) {
		request := provider.Request{Models: []string{a10}, PublicKey: key}
		m.Fleet.Stage(sandbox.LambdaPathKeys, sandbox.Before(func() {}), sandbox.LoseReply)
		if _, err := m.Search(t.Context(), request); !errors.Is(err, provider.ErrUnavailable) {
			t.Fatal(err)
		}
		must(m.Search(t.Context(), request))
		must(m.Search(t.Context(), provider.Request{PublicKey: "ssh-ed25519 AAAAowner another comment"}))
		if n := len(m.Fleet.Requests(sandbox.LambdaPathKeys)); n != 4 {
			t.Errorf("%d calls, want three lists and one addition", n)
		}
	})
}

func TestRepliesToALaunch(t *testing.T) {
	moved := func(w http.ResponseWriter, _ func(http.ResponseWriter)) {
		w.Header().Set("Location", "https://elsewhere.test/")
		w.WriteHeader(http.StatusPermanentRedirect)
	}
	onFake(t, func(t *testing.T, m markettest.Market) {
		search := must(m.Search(t.Context(), provider.Request{Models: []string{a10}, PublicKey: key}))
		offer := must(search.Look(t.Context(), 1)).Offers[0]
		for _, c := range []struct {
			reply sandbox.Fault
			kind  error
			words string
		}{
			{sandbox.Reply(400, `{"error":{"code":"global/quota-exceeded","suggestion":"Ask support"}}`), provider.ErrRefused, "Ask support"},
			{sandbox.Reply(403, `{"error":{"code":"global/forbidden"}}`), provider.ErrRefused, "forbidden"},
			{sandbox.Reply(400, `{"error":{"code":"global/new"}}`), provider.ErrOutcomeUnknown, "global/new"},
			{sandbox.Reply(500, `{"error":{"code":"global/invalid-parameters"}}`), provider.ErrOutcomeUnknown, "invalid"},
			{sandbox.Reply(200, `{"data":{"instance_ids":[]}}`), provider.ErrOutcomeUnknown, "instance_ids"},
			{sandbox.Reply(403, `error code: 1010`), provider.ErrOutcomeUnknown, "1010"},
			{moved, provider.ErrOutcomeUnknown, "base_url"},
		} {
			m.Fleet.Stage("", c.reply)
			if _, err := search.Acquire(t.Context(), offer, "x"); !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.words) {
				t.Errorf("got %v, want %v with %q", err, c.kind, c.words)
			}
		}
		must(search.Acquire(t.Context(), offer, "x"))
		if _, err := search.Acquire(t.Context(), offer, "y"); !errors.Is(err, provider.ErrThrottled) {
			t.Errorf("a second launch at once: %v", err)
		}
	})
}

func TestListings(t *testing.T) {
	onFake(t, func(t *testing.T, m markettest.Market) {
		for _, body := range []string{`{}`, `{"data":null}`, `{"data":[{"jupyter_token":"hush","jupyter_url":"https://j.test/?token=hush"}]}`} {
			m.Fleet.Stage("", sandbox.Reply(http.StatusOK, body))
			if _, err := m.Claims(t.Context()); !errors.Is(err, provider.ErrUnavailable) || strings.Contains(err.Error(), "hush") {
				t.Errorf("%s: %v", body, err)
			}
		}
		m.Fleet.Stage("", sandbox.Reply(http.StatusOK, `{"data":[{"id":"a","status":"active","ip":"203.0.113.9"},{"id":"b","status":"novel"},{"id":"c","status":"terminated"}]}`))
		claims := must(m.Claims(t.Context()))
		if len(claims) != 2 || claims[0].Login != (provider.Login{User: "ubuntu", Host: "203.0.113.9", Port: 22}) || claims[1].State != provider.Pending {
			t.Errorf("%+v", claims)
		}
	})
}

func TestPagesThatComeUnaskedAreFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := markettest.Connect(t, lambda.Driver(), sandbox.FleetOptions{PageSize: 2})
		for range 3 {
			m.Fleet.Order("la1", "by hand")
		}
		if claims := must(m.Claims(t.Context())); len(claims) != 3 {
			t.Errorf("%+v", claims)
		}
		m.Fleet.Stage("", sandbox.Before(func() {}), sandbox.ProxyPage)
		if claims, err := m.Claims(t.Context()); claims != nil || !errors.Is(err, provider.ErrUnavailable) {
			t.Errorf("without the second page: %+v, %v", claims, err)
		}
	})
}
