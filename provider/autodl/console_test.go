package autodl_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/autodl"
)

func success(data string) sandbox.Fault {
	return sandbox.Reply(200, `{"code":"Success","data":`+data+`}`)
}

func TestEveryStrangeReplyIsQuotedWithoutSecrets(t *testing.T) {
	const row = `{"novel":1,"root_password":"hunter2"}`
	h := host("a1b2c3d4e5")
	for _, c := range []struct{ path, data string }{
		{"/api/v1/wallet/balance", row}, {"/api/v1/machine/gpu_type", "[" + row + "]"}, {"/api/v1/region/list", "[" + row + "]"},
		{"/api/v1/image/all", "[" + row + "]"}, {"/api/v1/image/private/get", "[" + row + "]"},
		{sandbox.PathPoll, row}, {sandbox.PathPoll, `{"max_page":1,"list":[` + row + `]}`},
		{sandbox.PathList, row}, {sandbox.PathList, `{"max_page":1,"list":[` + row + `]}`},
		{"/api/v1/instance/snapshot", row}, {sandbox.PathOrder, row}, {sandbox.PathOrder, `"","novel":1`},
	} {
		p, market := connect(t, sandbox.FleetOptions{Hosts: []sandbox.Host{h}, Instances: []sandbox.Instance{{ID: "mine", Host: h.ID, GPUs: 1, Status: "shutdown"}}})
		market.Stage(c.path, success(c.data))
		err := useEverything(t, p)
		if err == nil || !strings.Contains(err.Error(), `"novel":1`) || strings.Contains(err.Error(), "hunter2") || provider.Undone(err) == (c.path == sandbox.PathOrder) {
			t.Errorf("%s answered %s: got %v", c.path, c.data, err)
		}
	}
}

// useEverything returns the first error.
func useEverything(t *testing.T, p provider.Provider) error {
	if wallet, ok := provider.As[provider.Wallet](p); ok {
		if _, err := wallet.Balance(t.Context()); err != nil {
			return err
		}
	}
	search, err := p.Search(t.Context(), provider.Request{Image: "我的镜像"})
	if err != nil {
		return err
	}
	page, err := search.Look(t.Context(), 1)
	if err != nil {
		return err
	}
	if _, err := search.Acquire(t.Context(), page.Offers[0], "x"); err != nil {
		return err
	}
	claims, err := p.Claims(t.Context())
	if cloner, _ := p.(provider.Cloner); err == nil {
		_, err = cloner.SearchClones(t.Context(), claims[0])
	}
	return err
}

func TestASubAccountHasItsOwnPaths(t *testing.T) {
	_, market := connect(t, sandbox.FleetOptions{Hosts: []sandbox.Host{host("a1b2c3d4e5")}, SubAccount: true})
	for option, complaint := range map[string]string{"true": "", "": "sub_account: true", "student": "true or false"} {
		p, err := autodl.Driver().Open(provider.Config{
			Token: sandbox.Token, HTTP: &http.Client{Transport: sandbox.Transport{Handler: market}}, Options: map[string]string{"sub_account": option},
		})
		if err == nil {
			err = useEverything(t, p)
		}
		if (err == nil) != (complaint == "") || err != nil && (!errors.Is(err, provider.ErrRefused) || !strings.Contains(err.Error(), complaint)) {
			t.Errorf("sub_account: %q: got %v", option, err)
		}
	}
}

func TestTwoPrivateImagesOfOneNameNeedAnID(t *testing.T) {
	p, market := connect(t, sandbox.FleetOptions{})
	market.Stage("/api/v1/image/private/get", success(`[{"image_uuid":"image-1","name":"mine"},{"image_uuid":"image-2","name":"mine"}]`))
	if _, err := p.Search(t.Context(), provider.Request{Image: "mine"}); err == nil || !strings.Contains(err.Error(), "image-1, image-2") {
		t.Errorf("got %v", err)
	}
}

func TestAChineseNameStandsForAllOfARegionsSigns(t *testing.T) {
	own, beside, far, old := host("a1b2c3d4e5"), host("b1b2c3d4e5"), host("c1b2c3d4e5"), host("d1b2c3d4e5")
	beside.Region, far.Region, old.CUDA = "west-C", "bj-B1", "12.0"
	p, _ := connect(t, sandbox.FleetOptions{
		Hosts:     []sandbox.Host{own, beside, far, old},
		Instances: []sandbox.Instance{{ID: "mine", Host: own.ID, GPUs: 2, Status: "shutdown", Image: "image-0a1b2c3d4e", ExtraDisk: 100 << 30}},
	})
	search := must(p.Search(t.Context(), provider.Request{Regions: []string{"西北B区"}}))(t)
	if offers := must(search.Look(t.Context(), 1))(t).Offers; len(offers) != 3 || offers[1].Region != "west-C" {
		t.Errorf("offers: %+v", offers)
	}

	cloner, _ := p.(provider.Cloner)
	search = must(cloner.SearchClones(t.Context(), must(p.Claims(t.Context()))(t)[0]))(t)
	offers := must(search.Look(t.Context(), 1))(t).Offers
	if len(offers) != 2 || offers[0].Host != beside.ID || offers[0].DiskPrice.IsZero() || offers[1].Obstacle != provider.NoImage {
		t.Fatalf("for a clone: %+v", offers)
	}
	must(search.Acquire(t.Context(), offers[0], "x"))(t)
}
