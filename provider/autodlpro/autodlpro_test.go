package autodlpro_test

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/markettest"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/autodlpro"
	"github.com/gpu-snipe/snipe/provider/providertest"
)

func connect(t *testing.T) markettest.Market {
	t.Helper()
	return markettest.Connect(t, autodlpro.Driver(), sandbox.FleetOptions{Timing: sandbox.RealTiming, PageSize: 1})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestConformance(t *testing.T) {
	providertest.Run(t, func(t *testing.T) providertest.Market {
		return connect(t).ForSuite(provider.Request{Models: []string{"RTX 4090D"}, GPUs: 1})
	})
}

func TestAStoppedDiskLastsAsLongAsTheDriverSays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := connect(t)
		id := m.Fleet.Order("a1b2c3d4e0", "mine")
		time.Sleep(time.Minute)
		m.Fleet.PowerOff(id)
		time.Sleep(m.Traits().DiskLasts - time.Hour)
		if len(must(m.Claims(t.Context()))) != 1 {
			t.Error("it was wiped sooner, so a warning would come too late")
		}
	})
}

func TestEachBootHasItsOwnLoginAndAFailedSnapshotFailsNoList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := connect(t)
		id := m.Fleet.Order("a1b2c3d4e0", "mine")
		list := func(state provider.State, snapshots int) provider.Claim {
			t.Helper()
			claim := must(m.Claims(t.Context()))[0]
			if got := len(m.Fleet.Requests(sandbox.ProPathSnapshot)); claim.State != state || got != snapshots {
				t.Fatalf("%+v after %d snapshots, want %s after %d", claim, got, state, snapshots)
			}
			return claim
		}
		time.Sleep(15 * time.Second)
		list(provider.Pending, 1)
		if price := list(provider.Pending, 1).Price; price.String() != "¥1.88" {
			t.Errorf("the price during the boot is %v", price)
		}
		time.Sleep(time.Minute)
		list(provider.Running, 2)
		first := list(provider.Running, 2).Login

		m.Fleet.PowerOff(id)
		time.Sleep(time.Minute)
		m.Fleet.PowerOn(id, false)
		time.Sleep(time.Minute)
		m.Fleet.Stage(sandbox.ProPathSnapshot, sandbox.ProxyPage)
		if login := list(provider.Pending, 3).Login; login.Port != 0 {
			t.Errorf("the last boot's login is given: %+v", login)
		}
		if login := list(provider.Running, 4).Login; login.Port == first.Port {
			t.Errorf("the login is still %+v", login)
		}
		m.Fleet.PowerOff(id)
		time.Sleep(time.Minute)
		list(provider.Stopped, 4)
	})
}

func TestRequestsThatCannotBeMetFailBeforeAnOrder(t *testing.T) {
	for name, c := range map[string]struct {
		request provider.Request
		want    error
	}{
		"five cards":                  {provider.Request{GPUs: 5}, provider.ErrRefused},
		"a huge disk":                 {provider.Request{DiskBytes: 531 << 30}, provider.ErrRefused},
		"a region of the console":     {provider.Request{Regions: []string{"cq-A1"}}, provider.ErrNotFound},
		"an unknown image":            {provider.Request{Image: "nope"}, provider.ErrNotFound},
		"an unfinished image":         {provider.Request{Image: "half-saved"}, provider.ErrRefused},
		"Blackwell, on CUDA 11.8":     {provider.Request{Models: []string{"RTX 5090"}}, provider.ErrRefused},
		"Blackwell, on the own image": {provider.Request{Models: []string{"RTX 5090"}, Image: "我的镜像"}, nil},
	} {
		if _, err := connect(t).Search(t.Context(), c.request); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestAnOrderGoesToTheRegionAndImageThatWereNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := connect(t)
		search := must(m.Search(t.Context(), provider.Request{Models: []string{"RTX 4090D"}, Regions: []string{"北京B区"}, Image: "我的镜像", DiskBytes: 530 << 30}))
		must(search.Acquire(t.Context(), must(search.Look(t.Context(), 1)).Offers[0], "mine"))
		if got := m.Fleet.Instances()[0]; got.Host != "a1b2c3d4e1" || got.Image != "image-0a1b2c3d4e" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAListOfAnotherShapeIsNoEmptyAccount(t *testing.T) {
	m := connect(t)
	m.Fleet.Stage(sandbox.ProPathList, sandbox.Reply(http.StatusOK, `{"code":"Success","data":{"list":[{"id":"pro-1","status":"running"}],"max_page":1}}`))
	if claims, err := m.Claims(t.Context()); !errors.Is(err, provider.ErrUnavailable) {
		t.Errorf("got %v, %v", claims, err)
	}
}
