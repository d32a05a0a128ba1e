package autodl_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/markettest"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/autodl"
	"github.com/gpu-snipe/snipe/provider/providertest"
)

func host(id string) sandbox.Host {
	return sandbox.Host{ID: id, Region: "west-B", Model: "RTX 4090", Total: 8, Idle: 4, Price: 2080}
}

func connect(t *testing.T, options sandbox.FleetOptions) (provider.Provider, *sandbox.AutoDL) {
	t.Helper()
	options.Machines = &sandbox.NoMachines{}
	market := sandbox.NewAutoDL(options)
	t.Cleanup(market.Close)
	return must(autodl.Driver().Open(provider.Config{
		Token: ` "Bearer ` + sandbox.Token + "\"\n",
		HTTP:  &http.Client{Transport: sandbox.Transport{Handler: market}},
	}))(t), market
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func TestConformance(t *testing.T) {
	for _, perCard := range []bool{false, true} {
		t.Run(fmt.Sprint("price per card ", perCard), func(t *testing.T) {
			providertest.Run(t, func(t *testing.T) providertest.Market {
				p, market := connect(t, sandbox.FleetOptions{
					Hosts: []sandbox.Host{host("a1b2c3d4e5"), host("b1b2c3d4e5")}, Timing: sandbox.RealTiming, PricePerCard: perCard,
				})
				request := provider.Request{Models: []string{"RTX 4090"}, GPUs: 2, DiskBytes: 80 << 30}
				return markettest.ForSuite(p, request, market.Fleet, &sandbox.FakeMarket{Throttle: sandbox.Throttle, RefuseUnknown: sandbox.AutoDLRefuseUnknown})
			})
		})
	}
}

func TestWhichHostsAreRentable(t *testing.T) {
	const newest, older = "PyTorch/2.10.0/3.12(ubuntu22.04)/12.8", "PyTorch/2.5.1/3.12(ubuntu22.04)/12.4"
	for name, c := range map[string]struct {
		host     func(*sandbox.Host)
		request  provider.Request
		obstacle provider.Obstacle
		image    string
	}{
		"plain":                 {image: newest},
		"older driver":          {host: func(h *sandbox.Host) { h.CUDA = "12.6" }, image: older},
		"blackwell":             {host: func(h *sandbox.Host) { h.CUDA, h.Model = "12.6", "RTX 5090" }, obstacle: provider.NoImage},
		"CUDA 13":               {host: func(h *sandbox.Host) { h.CUDA = "13.0" }, image: "PyTorch/2.12.0/3.12(ubuntu22.04)/13.0"},
		"a V100":                {host: func(h *sandbox.Host) { h.CUDA, h.Model = "13.0", "V100-32GB" }, image: older},
		"a V100 with CUDA 12.8": {host: func(h *sandbox.Host) { h.Model = "V100-32GB" }, request: provider.Request{Image: "PyTorch/2.10.0"}, image: newest},
		"offline":               {host: func(h *sandbox.Host) { h.Offline = true }, obstacle: provider.Closed},
		"no instance slots":     {host: func(h *sandbox.Host) { h.Full = true }, obstacle: provider.Closed},
		"below the minimum":     {host: func(h *sandbox.Host) { h.RentMode = "Base4" }, request: provider.Request{GPUs: 2}, obstacle: provider.CardCount},
		"above the minimum":     {host: func(h *sandbox.Host) { h.RentMode = "Base2" }, request: provider.Request{GPUs: 3}, image: newest},
		"not a multiple":        {host: func(h *sandbox.Host) { h.RentMode = "Unit2" }, request: provider.Request{GPUs: 3}, obstacle: provider.CardCount},
		"disk fits":             {request: provider.Request{DiskBytes: 550 << 30}, image: newest},
		"disk too large":        {request: provider.Request{DiskBytes: 551 << 30}, obstacle: provider.SmallDisk},
		"image by path":         {request: provider.Request{Image: "pytorch/2.5.1", Regions: []string{"西北B区"}}, image: older},
		"image by id":           {request: provider.Request{Image: "base-image-torch251"}, image: older},
		"private, by name":      {request: provider.Request{Image: "我的镜像"}, image: "我的镜像"},
		"private image":         {request: provider.Request{Image: "image-0a1b2c3d4e"}, image: "image-0a1b2c3d4e"},
	} {
		t.Run(name, func(t *testing.T) {
			h, tidal := host("a1b2c3d4e5"), host("b1b2c3d4e5")
			tidal.Region = "wave-A"
			if c.host != nil {
				c.host(&h)
			}
			p, _ := connect(t, sandbox.FleetOptions{Hosts: []sandbox.Host{h, tidal}})
			search := must(p.Search(t.Context(), c.request))(t)
			offers := must(search.Look(t.Context(), 1))(t).Offers
			if len(offers) != 1 || offers[0].Obstacle != c.obstacle || offers[0].Price.String() != "¥2.08" {
				t.Fatalf("offers: %+v", offers)
			}
			if c.obstacle == "" {
				must(search.Acquire(t.Context(), offers[0], "x"))(t)
				if offers[0].Image != c.image {
					t.Errorf("image %s, want %s", offers[0].Image, c.image)
				}
			}
		})
	}
}

func TestImpossibleRequestsFailAtOnce(t *testing.T) {
	p, _ := connect(t, sandbox.FleetOptions{})
	for want, request := range map[string]provider.Request{
		`no region named "mars"`:       {Regions: []string{"mars"}},
		`no image named "PyTorch/2.1"`: {Image: "PyTorch/2.1"},
		`no image named "image-x"`:     {Image: "image-x"},
		"cannot drive V100-32GB":       {Image: "PyTorch/2.12.0", Models: []string{"V100-32GB"}},
		"cannot drive RTX 5090":        {Image: "Miniconda", Models: []string{"RTX 5090"}},
	} {
		if _, err := p.Search(t.Context(), request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestClaimsReadEveryPageAndMode(t *testing.T) {
	h := host("a1b2c3d4e5")
	p, market := connect(t, sandbox.FleetOptions{Hosts: []sandbox.Host{h}, PageSize: 2, Instances: []sandbox.Instance{
		{ID: h.ID + "-1", Host: h.ID, GPUs: 1, Status: "running", WithoutGPU: true},
		{ID: h.ID + "-2", Host: h.ID, GPUs: 2, Status: "shutdown", WithoutGPU: true},
		{ID: h.ID + "-3", Host: h.ID, GPUs: 1, Status: "something_new"},
	}})
	claims := must(p.Claims(t.Context()))(t)
	if len(claims) != 3 || !claims[0].WithoutGPU || claims[1].WithoutGPU || claims[2].State.Off() {
		t.Fatalf("claims: %+v", claims)
	}
	if text := fmt.Sprintf("%v %#v", claims[0], claims[0]); strings.Contains(text, string(claims[0].Login.Password)) {
		t.Errorf("printing shows the password: %s", text)
	}
	starter, _ := p.(provider.Starter)
	if quote := must(starter.Quote(t.Context(), claims[1]))(t); quote.String() != "¥2.08" {
		t.Errorf("after a boot without GPUs the quote is %v", quote)
	}

	for _, reply := range []string{
		`{"code":"Success","data":null}`,
		`{"code":"Success","data":{}}`,
		`{"code":"Success","data":{"list":null,"max_page":1,"result_total":3}}`,
		`{"code":"Success","data":{"list":[{"root_password":"hunter2","uu`,
		`{"code":"InternalError","msg":"bad token sandbox-token"}`,
	} {
		market.Stage("", sandbox.Reply(200, reply))
		_, err := p.Claims(t.Context())
		if err == nil || strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), sandbox.Token) {
			t.Errorf("%s: got %v", reply, err)
		}
	}
}

func TestWhatAFailedOrderProves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, market := connect(t, sandbox.FleetOptions{Hosts: []sandbox.Host{host("a1b2c3d4e5")}})
		search := must(p.Search(t.Context(), provider.Request{}))(t)
		offer := must(search.Look(t.Context(), 1))(t).Offers[0]
		for reply, want := range map[string]error{
			`{"code":"InternalError","msg":"当前算力规格暂无库存, 请修改配置或稍等再试"}`: provider.ErrNoCapacity,
			`{"code":"TORealName"}`:              provider.ErrRefused,
			`{"code":"InternalError","msg":"?"}`: provider.ErrOutcomeUnknown,
			`{"code":"ServerBusy","msg":"服务正忙"}`: provider.ErrOutcomeUnknown,
			`{"code":"Success","data":""}`:       provider.ErrOutcomeUnknown,
			`{"code":"Success","data":{}}`:       provider.ErrOutcomeUnknown,
		} {
			market.Stage("", sandbox.Reply(200, reply))
			if _, err := search.Acquire(t.Context(), offer, "x"); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", reply, err, want)
			}
		}

		market.Stage("", sandbox.Throttle)
		_, err := search.Acquire(t.Context(), offer, "x")
		if failure, ok := errors.AsType[*provider.Error](err); !ok || failure.RetryAfter != 90*time.Second {
			t.Errorf("Retry-After was lost: %#v", err)
		}
	})
}

func TestAnHourWithoutGPUsCostsWhatIsQuoted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := host("a1b2c3d4e5")
		p, market := connect(t, sandbox.FleetOptions{Hosts: []sandbox.Host{h}})
		id := market.Order(h.ID, "mine")
		time.Sleep(30 * time.Minute)
		market.PowerOff(id)
		time.Sleep(time.Hour)

		starter, _ := p.(provider.CPUStarter)
		if err := starter.StartWithoutGPU(t.Context(), id); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Hour)
		if got := fmt.Sprintf("%.3f %v", market.Instances()[0].Spent, starter.CPUPrice()); got != "1.140 ¥0.10" {
			t.Errorf("half an hour at ¥2.08 and one without GPUs, and the quote: %s", got)
		}
	})
}

func TestAStaleListMissesANewInstance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, market := connect(t, sandbox.FleetOptions{Hosts: []sandbox.Host{host("a1b2c3d4e5")}})
		must(p.Claims(t.Context()))(t)
		market.Order("a1b2c3d4e5", "mine")
		for _, want := range []int{0, 1} {
			time.Sleep(40 * time.Second)
			market.Stage(sandbox.PathList, market.ServeStale(time.Minute))
			if got := len(must(p.Claims(t.Context()))(t)); got != want {
				t.Errorf("%d claims, want %d", got, want)
			}
		}
	})
}

func TestOnlyAJWTWithAnExpiryHasAKnownEnd(t *testing.T) {
	jwt := func(claims string) string { return "h." + base64.URLEncoding.EncodeToString([]byte(claims)) + ".s" }
	for token, want := range map[string]time.Time{
		"Bearer " + jwt(`{"exp":1800000000}`): time.Unix(1_800_000_000, 0),
		jwt(`{"exp":1.8e9,"uid":7}`):          time.Unix(1_800_000_000, 0),
		jwt(`{"uid":7}`):                      {},
		jwt(`{"exp":"soon"}`):                 {},
		jwt(`{"exp":1e300}`):                  {},
		"a.!.c":                               {},
		sandbox.Token:                         {},
	} {
		p := must(autodl.Driver().Open(provider.Config{Token: provider.Secret(token), HTTP: &http.Client{}}))(t)
		if expirer, ok := p.(provider.Expirer); !ok || !expirer.Expires().Equal(want) {
			t.Errorf("%s does not end at %v", token, want)
		}
	}
}
