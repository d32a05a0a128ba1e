package host

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/gpu-snipe/snipe/internal/agent/profile"
)

const (
	// directTimeout is how long a server may take to accept a direct connection. It leaves a chat message time for the proxy.
	directTimeout = 4 * time.Second
	// routeLasts is how long the way to a server is remembered.
	routeLasts = 5 * time.Minute
)

// Route chooses the way for the agent's own requests: to the store, the chat and the market.
//
// A proxy on a GPU machine is usually there for the job's downloads, and may slow or refuse anything else.
// On some machines it is the only way out. So the agent goes directly wherever it can, and uses a proxy only
// for a server that it cannot reach otherwise.
type Route struct {
	mu sync.Mutex
	// proxies are in the order in which they became known, beginning with the agent's own environment.
	proxies []func(*url.URL) (*url.URL, error)
	// trusted is set on the user's own computer.
	trusted bool
	ways    map[string]way
}

// way is how one server was last reached. A nil proxy means directly.
type way struct {
	proxy *url.URL
	until time.Time
}

func newRoute(env profile.Environment) *Route {
	r := &Route{}
	r.AddProxy(env)
	return r
}

// AddProxy makes the proxy that an environment names, if any, available as a way out.
func (r *Route) AddProxy(env profile.Environment) {
	config := httpproxy.Config{
		HTTPProxy:  cmp.Or(env["HTTP_PROXY"], env["http_proxy"]),
		HTTPSProxy: cmp.Or(env["HTTPS_PROXY"], env["https_proxy"]),
		NoProxy:    cmp.Or(env["NO_PROXY"], env["no_proxy"]),
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.proxies, r.ways = append(r.proxies, config.ProxyFunc()), map[string]way{}
}

// AlwaysUseProxy makes the route follow the agent's own environment, like any other program.
func (r *Route) AlwaysUseProxy() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trusted = true
}

func (r *Route) transport() *http.Transport {
	// These are the settings of the store's own transport, which has the most traffic.
	return &http.Transport{
		Proxy:               r.proxyFor,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext,
		MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute, DisableCompression: true,
		TLSHandshakeTimeout: 10 * time.Second, ResponseHeaderTimeout: time.Minute, ExpectContinueTimeout: 10 * time.Second,
	}
}

func (r *Route) proxyFor(request *http.Request) (*url.URL, error) {
	server := request.URL.Scheme + "://" + request.URL.Host
	r.mu.Lock()
	proxies, trusted, last := r.proxies, r.trusted, r.ways[server]
	r.mu.Unlock()
	if trusted {
		return proxies[0](request.URL)
	}
	if time.Now().Before(last.until) {
		return last.proxy, nil
	}

	var candidates []*url.URL
	for _, proxyFor := range proxies {
		proxy, _ := proxyFor(request.URL) // one that cannot be parsed is no way out
		if proxy != nil {
			candidates = append(candidates, proxy)
		}
	}
	ctx := context.WithoutCancel(request.Context())
	found := way{until: time.Now().Add(routeLasts)}
	if len(candidates) > 0 && !reachable(ctx, request.URL) {
		at := slices.IndexFunc(candidates, func(proxy *url.URL) bool { return reachable(ctx, proxy) })
		if at < 0 {
			return nil, nil // the network may be down altogether, which says nothing about the way
		}
		found.proxy = candidates[at]
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ways[server] = found
	return found.proxy, nil
}

// reachable reports whether a server accepts a direct connection. For HTTPS that includes the handshake,
// which is where a filtering firewall cuts in.
func reachable(ctx context.Context, server *url.URL) bool {
	ctx, cancel := context.WithTimeout(ctx, directTimeout)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if server.Scheme == "https" {
		dial = new(tls.Dialer).DialContext
	}
	port := cmp.Or(server.Port(), map[string]string{"http": "80", "https": "443"}[server.Scheme], "1080")
	conn, err := dial(ctx, "tcp", net.JoinHostPort(server.Hostname(), port))
	if err != nil {
		return false
	}
	_ = conn.Close()
	return true
}
