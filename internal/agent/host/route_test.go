package host

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/agent/profile"
)

func TestAProxyIsUsedOnlyWhereThereIsNoOtherWay(t *testing.T) {
	serve := func(name string) *httptest.Server {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, name) }))
		t.Cleanup(server.Close)
		return server
	}
	store, proxy, closed := serve("store"), serve("proxy"), serve("")
	closed.Close()
	answer := func(r *Route, server *httptest.Server) string {
		// No proxy is ever used for 127.0.0.1. This address leads to the same place, without that exception.
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, strings.Replace(server.URL, "127.0.0.1", "0.0.0.0", 1), nil)
		if err != nil {
			t.Fatal(err)
		}
		reply, err := r.transport().RoundTrip(request)
		if err != nil {
			return "nobody"
		}
		defer reply.Body.Close()
		body, _ := io.ReadAll(reply.Body)
		return string(body)
	}

	// The agent's own environment names a proxy that is not running, and the profile one that is.
	r := newRoute(profile.Environment{"http_proxy": closed.URL})
	got := []string{answer(r, store), answer(r, closed)}
	r.AddProxy(profile.Environment{"http_proxy": proxy.URL})
	got = append(got, answer(r, store), answer(r, closed))
	local := newRoute(profile.Environment{"HTTP_PROXY": proxy.URL})
	local.AlwaysUseProxy()
	got = append(got, answer(local, store))
	if want := "store nobody store proxy proxy"; strings.Join(got, " ") != want {
		t.Errorf("the answers came from %v, want %s", got, want)
	}
}
