package doctor

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"strings"

	"github.com/gpu-snipe/snipe/internal/conform"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/vet"
)

// proxies knocks at those that Go's HTTP client would use.
func (d *doctor) proxies() (checks []check) {
	for _, name := range []string{"HTTPS_PROXY", "HTTP_PROXY"} {
		if d.variable(name) != "" {
			checks = append(checks, timed(vet.Finding{Check: "proxy", Name: name}, patience, d.proxy))
		}
	}
	if d.variable("ALL_PROXY") != "" && d.variable("HTTPS_PROXY") == "" {
		return append(checks, settled(vet.Finding{Check: "proxy", Name: "ALL_PROXY", Verdict: vet.Warn, Detail: msg.AllProxyIgnored.With()}))
	} else if len(checks) == 0 {
		return []check{settled(vet.Finding{Check: "proxy", Verdict: conform.Skip, Detail: msg.NoProxy.With()})}
	}
	return checks
}

func (d *doctor) proxy(ctx context.Context, name string) (conform.Verdict, *msg.Message) {
	value := d.variable(name)
	if !strings.Contains(value, "://") {
		value = "http://" + value
	}
	usualPorts := map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}
	proxy, err := url.Parse(value)
	if err != nil || proxy.Hostname() == "" || usualPorts[proxy.Scheme] == "" {
		return failed(msg.BadProxy.With("name", name)) // the value may hold a password
	}
	address := net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), usualPorts[proxy.Scheme]))
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return failed(msg.ProxyDown.With("name", name, "detail", err))
	}
	defer conn.Close()
	return conform.Pass, msg.ProxyAnswers.With("address", address)
}

func (d *doctor) variable(name string) string {
	upper, _ := d.LookupEnv(name)
	lower, _ := d.LookupEnv(strings.ToLower(name))
	return cmp.Or(upper, lower)
}
