package doctor

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"strings"

	"github.com/gpu-snipe/snipe/internal/app/validate"
	"github.com/gpu-snipe/snipe/internal/drivercheck"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// proxies connects to the proxies that Go's HTTP client would use.
func (d *doctor) proxies() (checks []check) {
	for _, name := range []string{"HTTPS_PROXY", "HTTP_PROXY"} {
		if d.variable(name) != "" {
			checks = append(checks, timed(validate.Finding{Check: "proxy", Name: name}, checkTimeout, d.proxy))
		}
	}
	if d.variable("ALL_PROXY") != "" && d.variable("HTTPS_PROXY") == "" {
		return append(checks, settled(validate.Finding{Check: "proxy", Name: "ALL_PROXY", Verdict: validate.Warn, Detail: msg.AllProxyIgnored.With()}))
	} else if len(checks) == 0 {
		return []check{settled(validate.Finding{Check: "proxy", Verdict: drivercheck.Skip, Detail: msg.NoProxy.With()})}
	}
	return checks
}

func (d *doctor) proxy(ctx context.Context, name string) (drivercheck.Verdict, *msg.Message) {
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
	return drivercheck.Pass, msg.ProxyAnswers.With("address", address)
}

func (d *doctor) variable(name string) string {
	upper, _ := d.LookupEnv(name)
	lower, _ := d.LookupEnv(strings.ToLower(name))
	return cmp.Or(upper, lower)
}
