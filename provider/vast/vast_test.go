package vast_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/providertest"
	"github.com/gpu-snipe/snipe/provider/vast"
)

type driver interface {
	provider.Provider
	provider.Starter
	provider.Releaser
	provider.Bidder
	provider.KeyInstaller
	provider.SelfStopper
	provider.Wallet
}

// host has three cards, among which its prices do not divide.
func host(id int) sandbox.VastHost {
	return sandbox.VastHost{ID: id, Model: "RTX 4090", Country: "CA", GPUs: 3, Price: 1000, MinBid: 310}
}

func dollars(millionths bidding.Decimal) bidding.Money {
	return bidding.Money{Amount: millionths, Currency: "USD"}
}

func open(t *testing.T, baseURL string, transport http.RoundTripper) driver {
	t.Helper()
	p, _ := must(vast.Driver().Open(provider.Config{
		Token: sandbox.Token + "\n", BaseURL: baseURL, HTTP: &http.Client{Transport: transport},
	}))(t).(driver)
	return p
}

func connect(t *testing.T, options sandbox.VastOptions) (driver, *sandbox.Vast) {
	t.Helper()
	market := sandbox.NewVast(options)
	t.Cleanup(market.Close)
	return open(t, "http://market.test", sandbox.Transport{Handler: market}), market
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		want(t, err, nil)
		return value
	}
}

func want(t *testing.T, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
}

func firstOffer(t *testing.T, p driver, request provider.Request) (provider.Search, provider.Offer) {
	t.Helper()
	search := must(p.Search(t.Context(), request))(t)
	offers := must(search.Look(t.Context(), 1))(t).Offers
	if len(offers) == 0 {
		t.Fatal("no offers")
	}
	return search, offers[0]
}

// bootLog remembers each machine's latest boot.
type bootLog struct {
	sandbox.NoMachines
	specs sync.Map
}

func (b *bootLog) Boot(spec sandbox.MachineSpec) (sandbox.Login, error) {
	b.specs.Store(spec.ID, spec)
	return b.NoMachines.Boot(spec)
}

func (b *bootLog) spec(id string) sandbox.MachineSpec {
	stored, _ := b.specs.Load(id)
	spec, _ := stored.(sandbox.MachineSpec)
	return spec
}

func TestConformance(t *testing.T) {
	for _, spot := range []bool{false, true} {
		t.Run(fmt.Sprint("spot ", spot), func(t *testing.T) {
			providertest.Run(t, func(t *testing.T) providertest.Market {
				boots := &bootLog{}
				p, market := connect(t, sandbox.VastOptions{Hosts: []sandbox.VastHost{host(1), host(2)}, Timing: sandbox.RealTiming, Machines: boots})
				take := func(taken bool) func() {
					return func() { market.TakeOnDemand(1, taken); market.TakeOnDemand(2, taken) }
				}
				faults := map[providertest.Fault]func(){
					providertest.LoseReply:   func() { market.Stage("", sandbox.LoseReply) },
					providertest.Garble:      func() { market.Stage("", sandbox.ProxyPage) },
					providertest.Throttle:    func() { market.Stage("", sandbox.VastThrottle) },
					providertest.ExpireToken: market.ExpireToken,
					providertest.EmptyWallet: func() { market.SetBalance(0) },
					providertest.SellOut:     take(true),
					providertest.Restock:     take(false),
				}
				return providertest.Market{
					Provider: p, Token: sandbox.Token,
					Request:       provider.Request{Models: []string{"RTX 4090"}, GPUs: 3, Spot: spot},
					Stage:         func(fault providertest.Fault) { faults[fault]() },
					Spoil:         func() { market.SpoilOffer(1) },
					RefuseUnknown: func(words string) { market.Stage("", sandbox.VastRefuseUnknown(words)) },
					Admits:        func(id, key string) bool { return boots.spec(id).Authorized(key) },
				}
			})
		})
	}
}

func TestAnOfferIsPricedPerCardWithoutDisk(t *testing.T) {
	elsewhere := host(2)
	elsewhere.Country, elsewhere.Price, elsewhere.MinBid = "DE", 900, 100
	p, market := connect(t, sandbox.VastOptions{Hosts: []sandbox.VastHost{elsewhere, host(1)}})
	for spot, price := range map[bool]bidding.Decimal{false: 333_334, true: 103_334} {
		_, offer := firstOffer(t, p, provider.Request{GPUs: 3, Regions: []string{"ca"}, DiskBytes: 59<<30 + 1, Image: "me/train:1", Spot: spot})
		if expected := (provider.Offer{
			ID: "500001", Host: "1", Region: "CA", Model: provider.Model{Name: "RTX 4090", MemoryBytes: 24564 << 20}, Idle: 3, Total: 3,
			Price: dollars(price), DiskPrice: dollars(15_000), Image: "me/train:1", Spot: spot, Contract: 30 * 24 * time.Hour,
		}); offer != expected {
			t.Errorf("got %+v\nwant %+v", offer, expected)
		}
	}
	if n := len(market.Requests("")); n != 2 {
		t.Errorf("two looks took %d requests", n)
	}
}

func TestOffersAreCheckedAgain(t *testing.T) {
	p, market := connect(t, sandbox.VastOptions{})
	search := must(p.Search(t.Context(), provider.Request{Models: []string{"RTX 4090"}, Regions: []string{"CA"}}))(t)
	const dropped = "dropped"
	for field, expected := range map[string]provider.Obstacle{
		`"cpu_cores":null`: "", `"cuda_max_good":13.0`: "", `"compute_cap":750`: "",
		`"gpu_name":"RTX 4090S"`: dropped, `"num_gpus":2`: dropped, `"geolocation":"California, US"`: dropped, `"gpu_arch":"amd"`: dropped,
		`"cpu_arch":"arm64"`: dropped, `"verification":"deverified"`: dropped, `"direct_port_count":0`: dropped,
		`"rentable":false`: provider.Closed, `"dph_base":0`: provider.Closed, `"disk_space":39.5`: provider.SmallDisk,
		`"inet_down":41.5`: provider.SlowNetwork, `"inet_down":300`: "",
		`"cuda_max_good":12.4`: provider.NoImage, `"compute_cap":700`: provider.NoImage,
	} {
		market.Stage("", sandbox.Reply(200, `{"offers":[{"id":5,"machine_id":9,"gpu_name":"RTX 4090","num_gpus":1,"dph_base":0.3,"geolocation":"Ontario, CA",`+field+`}]}`))
		got := provider.Obstacle(dropped)
		for _, offer := range must(search.Look(t.Context(), 1))(t).Offers {
			got = offer.Obstacle
		}
		if got != expected {
			t.Errorf("%s: got %q, want %q", field, got, expected)
		}
	}
}

func TestAnOfferTellsHowLongItsContractLasts(t *testing.T) {
	p, market := connect(t, sandbox.VastOptions{})
	search := must(p.Search(t.Context(), provider.Request{}))(t)
	for seconds, want := range map[string]time.Duration{"172800.5": 48 * time.Hour, "null": 0, "0": time.Second, "1e30": 87600 * time.Hour} {
		market.Stage("", sandbox.Reply(200, `{"offers":[{"id":5,"machine_id":9,"gpu_name":"RTX 4090","num_gpus":1,"dph_base":0.3,"duration":`+seconds+`}]}`))
		if got := must(search.Look(t.Context(), 1))(t).Offers[0].Contract; got != want {
			t.Errorf("%s: got %v, want %v", seconds, got, want)
		}
	}
}

func TestImpossibleRequestsFailAtOnce(t *testing.T) {
	p, _ := connect(t, sandbox.VastOptions{})
	for text, request := range map[string]provider.Request{
		`no region named "UK"`:           {Regions: []string{"US", "UK"}},
		`no region named "west-B"`:       {Regions: []string{"west-B"}},
		`no image named "PyTorch/2.5.1"`: {Image: "PyTorch/2.5.1"},
		`no image named "a b"`:           {Image: "a b"},
		"cannot drive Tesla V100":        {Models: []string{"Tesla V100"}},
	} {
		if _, err := p.Search(t.Context(), request); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %s", err, text)
		}
	}
	for _, image := range []string{
		"ubuntu", "nvcr.io/nvidia/pytorch:25.01-py3", "hub:5000/a__b/c-d:V1", "vastai/base-image:@vastai-automatic-tag", "a/b:1@sha256:" + strings.Repeat("0f", 32),
	} {
		must(p.Search(t.Context(), provider.Request{Image: image, Models: []string{"Tesla V100"}}))(t)
	}
}

func TestWhatAFailedOrderProves(t *testing.T) {
	p, market := connect(t, sandbox.VastOptions{Hosts: []sandbox.VastHost{host(1)}})
	search, offer := firstOffer(t, p, provider.Request{GPUs: 3})
	for _, c := range []struct {
		status int
		body   string
		kind   error
		id     string
	}{
		{404, `{"success":false,"error":"invalid_args","msg":"error 404/3603: no_such_ask Instance type by id 5 is not available."}`, provider.ErrNoCapacity, ""},
		{400, `{"error":"invalid_price"}`, provider.ErrRefused, ""},
		{404, `{"error":"auth_error","msg":"Invalid user key sandbox-token"}`, provider.ErrCredentials, ""},
		{200, `{"detail":"API requests too frequent endpoint threshold=4.5","success":false}`, provider.ErrThrottled, ""},
		{400, `{"error":"invalid_price","new_contract":7,"instance_api_key":"hunter2","msg":"key hunter2"}`, provider.ErrNoCapacity, "7"},
		{200, `{"success":false,"msg":"?"}`, provider.ErrOutcomeUnknown, ""},
		{200, `{"success":false,"msg":"state change queued"}`, provider.ErrOutcomeUnknown, ""},
		{200, `{"success":true}`, provider.ErrOutcomeUnknown, ""},
		{200, `{"success":true,"instance_api_key":"hunter2","new_con`, provider.ErrOutcomeUnknown, ""},
		{404, `{"error":"not_found"}`, provider.ErrOutcomeUnknown, ""},
		{500, `{"error":"invalid_args"}`, provider.ErrOutcomeUnknown, ""},
	} {
		market.Stage("", sandbox.Reply(c.status, c.body))
		id, err := search.Acquire(t.Context(), offer, "x")
		if id != c.id || !errors.Is(err, c.kind) || strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), sandbox.Token) {
			t.Errorf("%s: got %q, %v; want %q, %v", c.body, id, err, c.id, c.kind)
		}
	}

	market.Stage("", func(w http.ResponseWriter, _ func(http.ResponseWriter)) {
		w.Header().Set("Location", "/api/v0/asks/500001/")
		w.WriteHeader(http.StatusTemporaryRedirect)
	})
	_, err := search.Acquire(t.Context(), offer, "x")
	want(t, err, provider.ErrOutcomeUnknown)
	if len(market.Instances()) > 0 {
		t.Error("a redirect was followed")
	}
}

func TestABadKeyIsNotAMissingInstance(t *testing.T) {
	p, market := connect(t, sandbox.VastOptions{})
	want(t, p.Stop(t.Context(), "7"), provider.ErrNotFound)
	want(t, p.Release(t.Context(), "7"), provider.ErrNotFound)
	market.Stage("", sandbox.Reply(404, `{"error":"x","msg":"Invalid user key"}`), sandbox.Reply(404, "Not Found"), sandbox.Reply(200, `{}`))
	for _, kind := range []error{provider.ErrCredentials, provider.ErrOutcomeUnknown, provider.ErrOutcomeUnknown} {
		want(t, p.Release(t.Context(), "7"), kind)
	}
	market.ExpireToken()
	_, err := must(p.Search(t.Context(), provider.Request{}))(t).Look(t.Context(), 1)
	want(t, err, provider.ErrCredentials)
}

func TestClaimsAreCompleteOrAnError(t *testing.T) {
	options := sandbox.VastOptions{Hosts: []sandbox.VastHost{host(1)}}
	for range 51 {
		options.Instances = append(options.Instances, sandbox.VastInstance{Host: 1})
	}
	p, market := connect(t, options)
	if claims := must(p.Claims(t.Context()))(t); len(claims) != 51 || len(market.Requests(sandbox.VastPathList)) != 3 {
		t.Fatalf("%d claims from %v", len(claims), market.Requests(""))
	}
	for _, reply := range []string{
		`{"success":false,"error":"deprecated_endpoint"}`, `{"success":false,"instances":[]}`, `{"success":true}`, `null`,
		`{"success":true,"instances":[],"total_instances":51}`, `{"success":true,"instances":[{}]}`,
	} {
		market.Stage("", sandbox.Before(func() {}), sandbox.Reply(200, reply))
		if claims, err := p.Claims(t.Context()); claims != nil || !errors.Is(err, provider.ErrUnavailable) {
			t.Errorf("with %s as the second page: %d claims, %v", reply, len(claims), err)
		}
	}
}

func TestHowAnInstanceIsRead(t *testing.T) {
	p, market := connect(t, sandbox.VastOptions{})
	read := func(fields string) provider.Claim {
		market.Stage("", sandbox.Reply(200, `{"success":true,"instances":[{"id":7,"num_gpus":2,"ssh_host":"proxy","ssh_port":17000,"public_ipaddr":"direct\n",`+fields+`}]}`))
		return must(p.Claims(t.Context()))(t)[0]
	}
	for fields, state := range map[string]provider.State{
		`null`: provider.Pending, `"loading"`: provider.Pending, `"created"`: provider.Pending, `"unknown"`: provider.Pending,
		`"frozen"`: provider.Pending, `"rebooting"`: provider.Pending, `"something_new","cur_state":"stopped"`: provider.Pending,
		`"running"`: provider.Running, `"running","intended_status":"stopped"`: provider.Stopping,
		`"stopped"`: provider.Stopped, `"exited","cur_state":"stopped"`: provider.Stopped,
		`"exited","cur_state":"running"`: provider.Failed, `"offline"`: provider.Failed, `"created","status_msg":"x: OCI runtime create failed: y"`: provider.Failed,
	} {
		if got := read(`"actual_status":` + fields).State; got != state {
			t.Errorf("%s: got %s, want %s", fields, got, state)
		}
	}
	for fields, address := range map[string]string{
		`"ports":{"22/tcp":[{"HostPort":"40022"}]}`: "direct:40022", `"ports":{"22/tcp":null}`: "proxy:17000",
		`"ports":[22]`: "proxy:17000", `"ports":null,"image_runtype":"jupyter_proxy"`: "proxy:17001",
	} {
		if login := read(fields).Login; fmt.Sprint(login.Host, ":", login.Port) != address {
			t.Errorf("%s: got %+v, want %s", fields, login, address)
		}
	}
	for fields, prices := range map[string][3]bidding.Decimal{
		`"dph_base":0.30000000000000004,"dph_total":0.315,"min_bid":0.2`:                       {150_000, 15_000, 0},
		`"dph_total":0.375,"storage_cost":0.18,"disk_space":60,"is_bid":true,"min_bid":0.3101`: {180_000, 15_000, 155_050},
		`"dph_total":0.375`: {},
	} {
		if c := read(fields); [3]bidding.Decimal{c.Price.Amount, c.DiskPrice.Amount, c.MinBid.Amount} != prices {
			t.Errorf("%s: got %+v, want %v", fields, c, prices)
		}
	}
}

func TestBalanceIsWhicheverFieldHasFunds(t *testing.T) {
	p, market := connect(t, sandbox.VastOptions{})
	for reply, balance := range map[string]string{`{"credit":2.5,"balance":0}`: "$2.50", `{"balance":1.1}`: "$1.10", `{"credit":-0.2}`: "$-0.20"} {
		market.Stage("", sandbox.Reply(200, reply))
		if got := must(p.Balance(t.Context()))(t).String(); got != balance {
			t.Errorf("%s: got %s", reply, got)
		}
	}
	market.Stage("", sandbox.Reply(200, `{"id":1}`))
	_, err := p.Balance(t.Context())
	want(t, err, provider.ErrUnavailable)
}

func TestAKeyThatIsRefusedIsNotTakenForInstalled(t *testing.T) {
	p, market := connect(t, sandbox.VastOptions{Hosts: []sandbox.VastHost{host(1)}, Instances: []sandbox.VastInstance{{ID: "7", Host: 1}}})
	want(t, p.InstallKey(t.Context(), "7", "ssh-ed25519 AAAA"), nil)
	market.Stage(sandbox.VastPathKey, sandbox.Reply(200, `{"success":false}`))
	want(t, p.InstallKey(t.Context(), "7", "ssh-ed25519 BBBB"), provider.ErrRefused)
}

// after lets the market settle and returns the account's only instance, which must be in that state.
func after(t *testing.T, p driver, state provider.State) provider.Claim {
	t.Helper()
	time.Sleep(time.Hour)
	claims := must(p.Claims(t.Context()))(t)
	if len(claims) != 1 || claims[0].State != state {
		t.Fatalf("want one claim that is %s: %+v", state, claims)
	}
	return claims[0]
}

func TestALostBidLeavesAnInstanceThatWakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, market := connect(t, sandbox.VastOptions{Hosts: []sandbox.VastHost{host(1)}})
		search, offer := firstOffer(t, p, provider.Request{GPUs: 3, Spot: true})
		offer.Bid = bidding.Money{Amount: bidding.One, Currency: "CNY"}
		_, err := search.Acquire(t.Context(), offer, "x")
		want(t, err, provider.ErrRefused)

		offer.Bid = dollars(120_000)
		market.Rival(1, 599)
		id, err := search.Acquire(t.Context(), offer, "x")
		want(t, err, provider.ErrNoCapacity)
		claim := after(t, p, provider.Stopped)
		if claim.ID != id || claim.Price != offer.Bid || claim.MinBid != dollars(200_000) || claim.HostIdle != -1 {
			t.Errorf("instance %q: %+v", id, claim)
		}

		market.Rival(1, 0)
		after(t, p, provider.Running)
		market.Rival(1, 599)
		after(t, p, provider.Stopped)
		want(t, p.SetBid(t.Context(), claim, claim.MinBid), nil)
		after(t, p, provider.Running)
		want(t, p.Release(t.Context(), id), nil)
		if gone := market.Destroyed()[0]; gone.Boots != 2 || fmt.Sprintf("%.3f", gone.Spent) != "0.960" || len(market.Bids()) != 2 {
			t.Errorf("an hour at 0.36 and one at 0.60: %+v after %+v", gone, market.Bids())
		}
	})
}

func TestTheLeastBidKeepsAnOutbidInstanceOffWhereAStopDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, market := connect(t, sandbox.VastOptions{
			Hosts: []sandbox.VastHost{host(1)}, StopLeavesBid: true, MinBidIsOwnBid: true,
			Instances: []sandbox.VastInstance{{ID: "7", Host: 1, Status: "running", Spot: true, Price: 599}},
		})
		claim := after(t, p, provider.Running)
		if claim.MinBid != dollars(200_000) {
			t.Errorf("minimum bid %v", claim.MinBid)
		}
		market.TakeOnDemand(1, true)
		want(t, p.Stop(t.Context(), "7"), nil)
		market.TakeOnDemand(1, false)
		after(t, p, provider.Running)

		market.TakeOnDemand(1, true)
		want(t, p.SetBid(t.Context(), claim, bidding.Money{}), nil)
		market.TakeOnDemand(1, false)
		after(t, p, provider.Stopped)
		if market.Instances()[0].Price != 1 {
			t.Errorf("%+v", market.Instances())
		}
	})
}

func TestAQueuedStartHappensLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, market := connect(t, sandbox.VastOptions{Hosts: []sandbox.VastHost{host(1)}, Instances: []sandbox.VastInstance{{ID: "7", Host: 1}}})
		market.Stage("", sandbox.Reply(200, `{"success":false,"msg":"other words"}`))
		want(t, p.Start(t.Context(), "7"), provider.ErrOutcomeUnknown)
		market.TakeOnDemand(1, true)
		want(t, p.Start(t.Context(), "7"), provider.ErrQueued)
		after(t, p, provider.Stopped)
		market.TakeOnDemand(1, false)
		after(t, p, provider.Running)

		market.Stage(sandbox.VastPathList, market.ServeStale(90*time.Minute), market.ServeStale(90*time.Minute))
		market.SetStatus("7", "offline")
		after(t, p, provider.Running)
		after(t, p, provider.Failed)
	})
}

func TestAnExitedInstanceThatIsMeantToRunHasFailedOnlyAfterAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, market := connect(t, sandbox.VastOptions{
			Hosts: []sandbox.VastHost{host(1)}, Instances: []sandbox.VastInstance{{ID: "7", Host: 1, Status: "running"}}, Timing: sandbox.Timing{Boot: 90 * time.Second},
		})
		wantState := func(wait time.Duration, state provider.State) {
			t.Helper()
			time.Sleep(wait)
			if claim := must(p.Claims(t.Context()))(t)[0]; claim.State != state || claim.Status != "exited" {
				t.Errorf("got %s (%s), want %s", claim.State, claim.Status, state)
			}
		}
		market.SetStatus("7", "exited")
		wantState(0, provider.Pending)
		wantState(2*time.Minute, provider.Failed)
		want(t, p.Start(t.Context(), "7"), nil)
		wantState(0, provider.Pending)
		wantState(89*time.Second, provider.Pending)
		after(t, p, provider.Running)
	})
}

// The filters are those that the vendor's own client adds to every search.
func TestTheStandInServesTheVendorsSearch(t *testing.T) {
	_, market := connect(t, sandbox.VastOptions{Hosts: []sandbox.VastHost{host(1)}})
	query := `{"verified":{"eq":true},"external":{"eq":false},"rentable":{"eq":true},"rented":{"eq":false}}`
	request, reply := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/api/v0/bundles/", strings.NewReader(query)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+sandbox.Token)
	if market.ServeHTTP(reply, request); !strings.Contains(reply.Body.String(), "RTX 4090") {
		t.Errorf("got %s", reply.Body)
	}
}
