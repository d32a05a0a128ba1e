package plugin_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/markettest"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/plugin"
	"github.com/gpu-snipe/snipe/provider/providertest"
)

func TestConformance(t *testing.T) {
	for _, market := range sandbox.Plugins {
		t.Run(market.Name, func(t *testing.T) {
			providertest.Run(t, func(t *testing.T) providertest.Market {
				fake, machines := market.FakeMarket(), &sandbox.NoMachines{}
				fleet := sandbox.NewAutoDL(sandbox.FleetOptions{Hosts: fake.Hosts, Machines: machines, Timing: sandbox.RealTiming}).Fleet
				t.Cleanup(fleet.Close)
				driver, _ := provider.Registry{Drivers: markettest.Plugins()}.Find(market.Name)
				opened, err := driver.Open(provider.Config{Token: sandbox.Token, HTTP: &http.Client{Transport: sandbox.Transport{Handler: fake.Serve(fleet)}}})
				if err != nil {
					t.Fatal(err)
				}
				suite := markettest.ForSuite(opened, provider.Request{Models: []string{"RTX 4090"}, GPUs: 1}, fleet, &fake)
				suite.Admits = machines.Admits
				return suite
			})
		})
	}
}

const token, secretOption = "the-token", "an-option-that-is-private"

// script is a plug-in that gives the same reply to each call of a name.
type script struct {
	replies  map[string]string
	requests []string
	charged  int
	trace    string
}

func saying(call, reply string) *script {
	s := &script{replies: map[string]string{
		"describe": `{"result": {"protocol": 1, "currency": "USD", "abilities": ["balance", "stop_at"]}}`,
		"models":   `{"result": {"models": [{"name": "A10", "memory_gib": 24, "arch": "arm64"}], "regions": ["north"], "images": ["torch"]}}`,
		"look":     `{"result": {"offers": [{"id": "o1", "host": "h1", "region": "north", "model": "A10", "idle": 1, "price": 0.30000000000000004}]}}`,
		"order":    `{"result": {"id": "i-1"}}`,
		"list":     `{"result": {"instances": [{"id": "i-1", "name": "a\u001bb", "host": "h1", "state": "running", "login": {"user": "root", "host": "::1", "port": 22, "password": "hunter2"}}]}}`,
		"balance":  "\ufeff" + `{"result": {"balance": -1.5}}`,
		"stop_at":  `{"result": {}}`,
	}}
	s.replies[call] = reply
	return s
}

func (s *script) launch(_ context.Context, stdin []byte) ([]byte, []byte, error) {
	var request struct{ Call string }
	s.requests = append(s.requests, strings.TrimSpace(string(stdin)))
	err := json.Unmarshal(stdin, &request)
	return []byte(s.replies[request.Call]), []byte("using " + token + " and " + secretOption), err
}

// play makes each call once, and returns what it learned up to the first failure.
func (s *script) play(ctx context.Context, request provider.Request) (learned string, err error) {
	opened, err := plugin.Driver("test", s.launch).Open(provider.Config{
		Token: token, Options: map[string]string{"project": secretOption},
		Charge: func(context.Context) error { s.charged++; return nil },
		Trace: func(_ time.Time, request, reply []byte, err error) {
			s.trace += fmt.Sprintf("%s %s %v\n", request, reply, err)
		},
	})
	if err != nil {
		return "", err
	}
	search, err := opened.Search(ctx, request)
	if err != nil {
		return "", err
	}
	page, err := search.Look(ctx, 1)
	if err != nil {
		return "", err
	}
	id, err := search.Acquire(ctx, page.Offers[0], "snipe-1")
	if err != nil {
		return id, err
	}
	claims, err := opened.Claims(ctx)
	if err != nil {
		return "", err
	}
	timer, _ := provider.As[provider.Timer](opened)
	wallet, _ := provider.As[provider.Wallet](opened)
	err = errors.Join(timer.StopAt(ctx, id, time.Unix(61, 0)), timer.StopAt(ctx, id, time.Time{}))
	balance, balanceErr := wallet.Balance(ctx)
	return fmt.Sprint(page.Offers[0].Price, page.Offers[0].Model, claims[0].Name, claims[0].HostIdle, balance, provider.Has[provider.Starter](opened)), errors.Join(err, balanceErr)
}

// These bytes are version 1 of the protocol, which is kept for good.
func TestTheRequests(t *testing.T) {
	s := saying("", "")
	learned, err := s.play(t.Context(), provider.Request{GPUs: 2, DiskBytes: 1<<30 + 1})
	if want := "$0.30 {A10 25769803776 arm64}a\ufffdb-1 $-1.50 false"; err != nil || learned != want {
		t.Fatalf("learned %q, %v; want %q", learned, err, want)
	}
	const want = `"want":{"models":[],"gpus":2,"regions":[],"image":"","disk_gib":2}`
	for i, call := range [][2]string{
		{"describe", ""}, {"models", ""}, {"look", want + `,"page":1`},
		{"order", want + `,"offer":{"id":"o1","host":"h1","region":"north","model":"A10","idle":1,"total":1,"price":0.3,"disk_price":0,"image":""},"name":"snipe-1"`},
		{"list", ""}, {"stop_at", `"id":"i-1","at":"1970-01-01T00:02:00Z"`}, {"stop_at", `"id":"i-1","at":null`}, {"balance", ""},
	} {
		sent := token[:min(i, 1)*len(token)]
		if want := fmt.Sprintf(`{"protocol":1,"call":%q,"token":%q,"base_url":"","options":{"project":%q},"params":{%s}}`, call[0], sent, secretOption, call[1]); s.requests[i] != want {
			t.Errorf("got  %s\nwant %s", s.requests[i], want)
		}
	}
	if s.charged != len(s.requests)-1 || strings.Count(s.trace, "\n") != len(s.requests) {
		t.Errorf("of %d calls, %d were charged, and these traced:\n%s", len(s.requests), s.charged, s.trace)
	}
	wantNoSecret(t, s.trace)
}

func wantNoSecret(t *testing.T, text string) {
	t.Helper()
	for _, secret := range []string{token, secretOption, "hunter2", "\x1b"} {
		if strings.Contains(text, secret) {
			t.Errorf("%q is in %s", secret, text)
		}
	}
}

func TestNonsenseIsQuotedAndProvesNothing(t *testing.T) {
	for _, c := range []struct{ call, old, replacement, want string }{
		{"describe", `"protocol": 1`, `"protocol": 2, "new": 1`, "newer snipe"},
		{"describe", `"protocol": 1,`, ``, "protocol is 0"},
		{"describe", `USD`, `$`, "currency"},
		{"describe", `"stop_at"`, `"timer"`, "abilities[1]"},
		{"describe", `"currency"`, `"stop_erase": true, "currency"`, "stop_erase"},
		{"describe", `"currency"`, `"shutdown": "true", "currency"`, "unknown field"},
		{"describe", `"currency"`, `"data_dir": "a/../../etc", "currency"`, "data_dir"},
		{"describe", `"stop_at"]`, `"start"], "stop_erases": true`, "stop_erases"},
		{"describe", `"currency"`, `"ephemeral": true, "currency"`, "keeps data_dir"},
		{"describe", `"currency"`, `"ephemeral": true, "data_dir": "data", "currency"`, "volume is missing"},
		{"describe", `"currency"`, `"timer_lead_seconds": -1, "currency"`, "timer_lead_seconds"},
		{"models", `arm64`, `sparc`, "arch"},
		{"look", `"offers"`, `"hosts"`, "offers is missing"},
		{"look", `0.30000000000000004`, `1e-9`, "above zero"},
		{"look", `0.30000000000000004`, `-1`, "price"},
		{"look", `0.30000000000000004`, `1e300`, "price"},
		{"order", `{"result": {"id": "i-1"}}`, ``, "not understood"},
		{"order", `{"result"`, `ordering... {"result"`, "ordering..."},
		{"order", `}}`, `}} {"error": {"kind": "refused"}}`, "not understood"},
		{"order", `}}`, `}, "error": {"kind": "refused"}}`, "either"},
		{"order", `{"id": "i-1"}`, `null`, "either"},
		{"order", `"result": {"id": "i-1"}`, `"error": {"kind": "unavailable"}`, "no kind of error"},
		{"order", `"i-1"`, `""`, "id is"},
		{"order", `"i-1"`, `"../i"`, "id is"},
		{"list", `"instances"`, `"data"`, "instances is missing"},
		{"list", `running`, `on`, "state"},
		{"list", `"name"`, `"label"`, "name is missing"},
		{"list", `"h1"`, `""`, "host"},
		{"list", `}}]`, `}}, {"id": "i-1", "name": "", "host": "h1", "state": "stopped"}]`, "listed once"},
		{"list", `"root"`, `"-v"`, "login.user"},
		{"list", `"::1"`, `"a b"`, "login.host"},
		{"list", `"::1"`, `"::1%a b"`, "login.host"},
		{"list", `22`, `0`, "login.port"},
		{"balance", `-1.5`, `"much"`, "not understood"},
		{"balance", `"balance"`, `"funds"`, "balance is missing"},
	} {
		s := saying(c.call, strings.Replace(saying("", "").replies[c.call], c.old, c.replacement, 1))
		_, err := s.play(t.Context(), provider.Request{})
		if !errors.Is(err, plugin.ErrBroken) || provider.Undone(err) == (c.call == "order") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", s.replies[c.call], err, c.want)
		}
		wantNoSecret(t, fmt.Sprint(err, s.trace))
	}
}

func TestErrorsKeepTheirKinds(t *testing.T) {
	for _, c := range []struct {
		call, kind string
		want       error
	}{
		{"order", "unknown", provider.ErrOutcomeUnknown}, {"list", "unknown", provider.ErrUnavailable}, {"order", "throttled", provider.ErrThrottled},
	} {
		reply := fmt.Sprintf(`{"error": {"kind": %q, "message": "\u001b no %s", "retry_after": 1e99}}`, c.kind, token)
		_, err := saying(c.call, reply).play(t.Context(), provider.Request{})
		if failure, _ := errors.AsType[*provider.Error](err); !errors.Is(err, c.want) || errors.Is(err, plugin.ErrBroken) || failure.RetryAfter != time.Hour {
			t.Errorf("%s: got %v", reply, err)
		}
		wantNoSecret(t, err.Error())
	}
}

func TestNamesAreCheckedBeforeTheHunt(t *testing.T) {
	for field, request := range map[string]provider.Request{"region": {Regions: []string{"north", "east"}}, "image": {Image: "jax"}} {
		_, err := saying("", "").play(t.Context(), request)
		if name, ok := errors.AsType[*provider.NameError](err); !ok || name.Field != field {
			t.Errorf("%s: got %v", field, err)
		}
	}
}

func TestAVolumeATimersLeadAndAnUnknownBalanceAreCarried(t *testing.T) {
	s := saying("describe", `{"result": {"protocol": 1, "currency": "USD", "abilities": ["balance", "stop_at"], "ephemeral": true, "data_dir": "data", "timer_lead_seconds": 300}}`)
	s.replies["list"] = `{"result": {"instances": [{"id": "i-1", "name": "", "host": "h1", "state": "stopped", "volume": "/mnt/data"}]}}`
	s.replies["balance"] = `{"result": {"balance": null}}`
	opened, err := plugin.Driver("test", s.launch).Open(provider.Config{Token: token})
	if err != nil {
		t.Fatal(err)
	}
	if traits := opened.Traits(); !traits.Ephemeral || traits.TimerLead != 5*time.Minute {
		t.Errorf("got %+v", traits)
	}
	if claims, err := opened.Claims(t.Context()); err != nil || claims[0].Volume != "/mnt/data" {
		t.Errorf("got %+v, %v", claims, err)
	}
	wallet, _ := provider.As[provider.Wallet](opened)
	if balance, err := wallet.Balance(t.Context()); err != nil || balance.Currency != "" {
		t.Errorf("got %v, %v", balance, err)
	}
}
