package compshare_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/markettest"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/compshare"
)

// inAllZones has a 4090 in each zone. Those that end in 03 have containers.
func inAllZones(t *testing.T) markettest.Market {
	t.Helper()
	var hosts []sandbox.Host
	for _, zone := range []string{"cn-wlcb-01", "cn-wlcb-03", "cn-sh2-02", "cn-bj2-03"} {
		hosts = append(hosts, sandbox.Host{ID: zone, Region: zone, Model: "4090", MemoryGiB: 24, Total: 8, Idle: 4, Price: 1880})
	}
	return markettest.Connect(t, compshare.Driver(), sandbox.FleetOptions{Hosts: hosts})
}

func zonesInStock(page provider.Page) string {
	var zones []string
	for _, offer := range page.Offers {
		if offer.Idle > 0 && offer.Obstacle == "" {
			zones = append(zones, offer.Region)
		}
	}
	return strings.Join(zones, " ")
}

const allZones = "cn-wlcb-01 cn-wlcb-03 cn-sh2-02 cn-bj2-03"

func TestEachZoneGetsAnImageAndADiskThatItTakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := inAllZones(t)
		for image, want := range map[string]string{"": allZones, "ubuntu": "cn-wlcb-01 cn-sh2-02"} {
			if page := must(must(m.Search(t.Context(), provider.Request{Image: image})).Look(t.Context(), 1)); zonesInStock(page) != want || len(page.Skipped) > 0 {
				t.Errorf("image %q: %+v", image, page)
			}
		}
		page := must(must(m.Search(t.Context(), provider.Request{Image: "compshareImage-ubuntu"})).Look(t.Context(), 1))
		if zonesInStock(page) != "cn-wlcb-01 cn-sh2-02" || len(page.Skipped) != 2 || !strings.Contains(page.Skipped[0].Detail, "230") {
			t.Errorf("a system image by its id: %+v", page)
		}
		_, err := must(m.Search(t.Context(), provider.Request{DiskBytes: 2000 << 30})).Look(t.Context(), 1)
		if !errors.Is(err, provider.ErrRefused) || !strings.Contains(err.Error(), "--disk") {
			t.Errorf("a disk that no zone has: %v", err)
		}
		rent(t, m, provider.Request{Regions: []string{"cn-bj2"}})
	})
}

func TestAZoneThatFailsHidesNoOtherAndComesBack(t *testing.T) {
	for _, action := range []string{sandbox.CompShareTypes, "DescribeCompShareImages", sandbox.CompSharePrice, sandbox.CompSharePoll} {
		for _, fault := range []sandbox.Fault{sandbox.CompShareRefusal(230, "no"), sandbox.CompShareRefusal(8433, "down"), sandbox.LoseRequest} {
			m := inAllZones(t)
			m.Fleet.Stage(action, fault)
			search := must(m.Search(t.Context(), provider.Request{}))
			if action != sandbox.CompSharePoll {
				m.Fleet.Stage(action, fault)
			}
			if page := must(search.Look(t.Context(), 1)); !strings.HasSuffix(zonesInStock(page), "cn-sh2-02 cn-bj2-03") || len(page.Skipped) != 1 {
				t.Errorf("while %s fails: %+v", action, page)
			}
			if page := must(search.Look(t.Context(), 1)); zonesInStock(page) != allZones || len(page.Skipped) > 0 {
				t.Errorf("after %s has failed: %+v", action, page)
			}
		}
	}
}

func TestAPollEndsAHuntOnlyIfEveryZoneRefusesForGood(t *testing.T) {
	m := inAllZones(t)
	search := must(m.Search(t.Context(), provider.Request{}))
	for last, want := range map[int]error{230: provider.ErrRefused, 8433: provider.ErrUnavailable, 424242: provider.ErrUnavailable} {
		m.Fleet.Stage(sandbox.CompSharePoll, append(slices.Repeat([]sandbox.Fault{sandbox.CompShareRefusal(230, "no")}, 3), sandbox.CompShareRefusal(last, "no"))...)
		if _, err := search.Look(t.Context(), 1); !errors.Is(err, want) {
			t.Errorf("with %d from the last zone: %v", last, err)
		}
	}
}

func TestARegionThatRefusesHidesNoOthersModels(t *testing.T) {
	m := inAllZones(t)
	m.Fleet.Stage(sandbox.CompShareTypes, sandbox.CompShareRefusal(8433, "down"))
	if models, err := m.Models(t.Context()); len(models) != 1 || err != nil {
		t.Errorf("got %v, %v", models, err)
	}
}

func TestOneListCoversAllRegions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := inAllZones(t)
		ids := []string{m.Fleet.Order("cn-sh2-02", "a"), m.Fleet.Order("cn-bj2-03", "b")}
		time.Sleep(time.Minute)
		if claims := must(m.Claims(t.Context())); len(claims) != 2 || len(m.Fleet.Requests("")) != 1 {
			t.Errorf("%+v took %v", claims, m.Fleet.Requests(""))
		}
		for _, id := range ids {
			if err := m.Stop(t.Context(), id); err != nil {
				t.Error(err)
			}
		}
	})
}

func TestTheCodesOfARefusedOrder(t *testing.T) {
	m := connect(t)
	search := must(m.Search(t.Context(), provider.Request{Models: []string{"4090"}}))
	offer := must(search.Look(t.Context(), 1)).Offers[0]
	for kind, codes := range map[error][]int{
		provider.ErrNoCapacity: {8357, 226604, 226645}, provider.ErrNoFunds: {520, 8917, 8918, 8919},
		provider.ErrRefused: {8095, 226608, 210, 220, 230, 240, 280, 8315, 8333}, provider.ErrThrottled: {8441, 226619},
		provider.ErrNotFound: {8039, 8351}, provider.ErrUnavailable: {8903, 226609}, provider.ErrOutcomeUnknown: {8433},
	} {
		for _, code := range codes {
			m.Fleet.Stage("", sandbox.CompShareRefusal(code, "平台的原话"))
			_, err := search.Acquire(t.Context(), offer, "x")
			if !errors.Is(err, kind) || provider.HasUnknownCode(err) || !strings.Contains(err.Error(), fmt.Sprint(code, " 平台的原话")) {
				t.Errorf("%d: got %v, want %v", code, err, kind)
			}
		}
	}
}

func TestTheTimerIsReadUnderBothItsNames(t *testing.T) {
	m := connect(t)
	for _, name := range []string{"SchedulerStopTime", "StopSchedulerTime"} {
		m.Fleet.Stage("", sandbox.Reply(http.StatusOK, `{"RetCode":0,"TotalCount":1,"UHostSet":[{"UHostId":"a","`+name+`":1790000000}]}`))
		if got := must(m.Claims(t.Context()))[0].StopsAt; got.Unix() != 1790000000 {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
