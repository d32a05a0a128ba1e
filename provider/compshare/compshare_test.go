package compshare_test

import (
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
	"github.com/gpu-snipe/snipe/provider/compshare"
	"github.com/gpu-snipe/snipe/provider/providertest"
)

func connect(t *testing.T) markettest.Market {
	t.Helper()
	return markettest.Connect(t, compshare.Driver(), sandbox.FleetOptions{Timing: sandbox.RealTiming, PageSize: 1})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestConformance(t *testing.T) {
	for _, spot := range []bool{false, true} {
		t.Run(fmt.Sprint("spot=", spot), func(t *testing.T) {
			providertest.Run(t, func(t *testing.T) providertest.Market {
				return connect(t).ForSuite(provider.Request{Models: []string{"4090"}, GPUs: 2, Spot: spot})
			})
		})
	}
}

func rent(t *testing.T, m markettest.Market, request provider.Request) (provider.Offer, string) {
	t.Helper()
	search := must(m.Search(t.Context(), request))
	offer := must(search.Look(t.Context(), 1)).Offers[0]
	id := must(search.Acquire(t.Context(), offer, "mine"))
	time.Sleep(time.Minute)
	return offer, id
}

func TestAnOfferAtNightHasTheDaysPriceAndNoMonthIsBought(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(19 * time.Hour) // 03:00 in Beijing
		m := connect(t)
		offer, _ := rent(t, m, provider.Request{Models: []string{"4090"}, Regions: []string{"上海二"}})
		if got := m.Fleet.Instances()[0]; offer.Price.String() != "¥1.90" || offer.Region != "cn-sh2-02" || got.Spent > 0.1 {
			t.Errorf("%+v became %+v", offer, got)
		}
	})
}

func TestAReclaimedInstanceKeepsItsDiskForSevenDays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := connect(t)
		_, id := rent(t, m, provider.Request{Models: []string{"4090"}, Spot: true})
		m.Fleet.PowerOff(id)
		reclaimed := time.Now()
		for range 2 { // while it goes off, and when it is
			if err := m.Stop(t.Context(), id); err != nil {
				t.Error(err)
			}
			time.Sleep(time.Minute)
		}
		if claims := must(m.Claims(t.Context())); len(claims) != 1 || !claims[0].StoppedAt.Equal(reclaimed) {
			t.Errorf("got %+v", claims)
		}
		time.Sleep(m.Traits().DiskLasts)
		if claims := must(m.Claims(t.Context())); len(claims) != 0 {
			t.Errorf("got %+v", claims)
		}
	})
}

func TestAModelWithoutSpotIsOfferedAtItsUsualPrice(t *testing.T) {
	search := must(connect(t).Search(t.Context(), provider.Request{Models: []string{"4090", "4090_48G"}, Regions: []string{"cn-wlcb"}, Spot: true}))
	var got []string
	for _, offer := range must(search.Look(t.Context(), 1)).Offers {
		got = append(got, fmt.Sprint(offer.Model.Name, " ", offer.Price, " ", offer.Discounted))
	}
	if want := "4090 ¥1.316 true, 4090_48G ¥3.10 false"; strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
}

func TestRequestsThatCannotBeMetFailBeforeAnOrder(t *testing.T) {
	for name, c := range map[string]struct {
		request provider.Request
		want    error
	}{
		"three cards":        {provider.Request{GPUs: 3}, provider.ErrRefused},
		"an unknown region":  {provider.Request{Regions: []string{"west-B"}}, provider.ErrNotFound},
		"an unknown image":   {provider.Request{Image: "nope"}, provider.ErrNotFound},
		"an image for none":  {provider.Request{Image: "cuda9"}, provider.ErrRefused},
		"a part of the name": {provider.Request{Image: "ubuntu"}, nil},
	} {
		search, err := connect(t).Search(t.Context(), c.request)
		if err == nil {
			_, err = search.Look(t.Context(), 1)
		}
		if !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	if _, err := compshare.Driver().Open(provider.Config{Token: sandbox.Token, HTTP: &http.Client{}}); !errors.Is(err, provider.ErrCredentials) {
		t.Errorf("no public key: got %v", err)
	}
}

func TestAStrangeListIsQuotedWithoutItsSecrets(t *testing.T) {
	m := connect(t)
	for _, body := range []string{`{"RetCode":0,"Hosts":[{"Password":"c2VjcmV0"}]}`, `{"RetCode":0,"TotalCount":1,"UHostSet":[{"Id":"x","Password":"c2VjcmV0"}]}`} {
		m.Fleet.Stage(sandbox.CompShareList, sandbox.Reply(http.StatusOK, body))
		if _, err := m.Claims(t.Context()); !errors.Is(err, provider.ErrUnavailable) || !strings.Contains(err.Error(), "RetCode") || strings.Contains(err.Error(), "c2VjcmV0") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAnOddSideFieldHidesNoInstance(t *testing.T) {
	m := connect(t)
	m.Fleet.Stage(sandbox.CompShareList, sandbox.Reply(http.StatusOK, `{"RetCode":0,"TotalCount":1,"UHostSet":[{"UHostId":"uhost-1","State":"Running",
		"ChargeType":"Postpay","GPU":1,"InstancePrice":1.9,"StartTime":"2026-10-01 08:00:00","DiskPriceInfo":{},"CompShareImagePrice":"free"}]}`))
	if claims, err := m.Claims(t.Context()); err != nil || len(claims) != 1 || claims[0].Price.String() != "¥1.90" {
		t.Errorf("got %+v, %v", claims, err)
	}
}

func TestTheTimerIsTriedWithoutAProjectThatCannotBeLearned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := connect(t)
		_, id := rent(t, m, provider.Request{Models: []string{"4090"}})
		timer, _ := provider.As[provider.Timer](m.Provider)
		unserved := sandbox.Reply(http.StatusNotFound, "")
		m.Fleet.Stage("GetProjectList", unserved, unserved)
		if err := timer.StopAt(t.Context(), id, time.Now().Add(time.Hour)); !errors.Is(err, provider.ErrRefused) || !strings.Contains(err.Error(), "set the option project") {
			t.Errorf("where it needs one: %v", err)
		}
		m.Fleet.Stage(sandbox.CompShareTimer, sandbox.Reply(http.StatusOK, `{"RetCode":0}`))
		if err := timer.StopAt(t.Context(), id, time.Now().Add(time.Hour)); err != nil {
			t.Errorf("where it needs none: %v", err)
		}
	})
}

func TestSpotIsEndedByItsOwnState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := connect(t)
		_, id := rent(t, m, provider.Request{Models: []string{"4090"}, Spot: true})
		m.Fleet.Stage(sandbox.CompShareList, sandbox.Reply(http.StatusOK,
			`{"RetCode":0,"TotalCount":2,"UHostSet":[{"UHostId":"another","State":"Stopped"},{"UHostId":"`+id+`","State":"Running","IsSpot":true}]}`))
		err := m.Stop(t.Context(), id)
		time.Sleep(time.Minute)
		if err != nil || len(m.Fleet.Released()) != 1 {
			t.Errorf("got %v, and %+v", err, m.Fleet.Instances())
		}
	})
}
