package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/clock"
	"github.com/gpu-snipe/snipe/internal/conform"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/vet"
	"github.com/gpu-snipe/snipe/notifier"
)

func (d *doctor) channel(ctx context.Context, name string) (conform.Verdict, *msg.Message) {
	channels, err := d.Channels([]string{name})
	if err != nil {
		return failed(err)
	}
	config := channels[0].Config
	if d.send {
		if err := d.sendTest(ctx, config); err != nil {
			return failed(msg.TestUndelivered.With("detail", err))
		}
		return conform.Pass, msg.Delivered.With()
	}
	address, err := url.Parse(config.URL)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return conform.Skip, msg.ChannelUntried.With()
	}
	// Only the server is asked, not the webhook: some services take any request to that for a message.
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, address.Scheme+"://"+address.Host+"/", nil)
	if err != nil {
		return failed(err)
	}
	reply, err := d.Env.Transport.RoundTrip(request)
	if err != nil {
		return failed(msg.ChatUnreached.With("detail", err))
	}
	defer reply.Body.Close()
	return conform.Pass, msg.ChatReached.With()
}

func (d *doctor) sendTest(ctx context.Context, config notifier.Config) error {
	config.Transport = d.Env.Transport
	channel, err := notifier.New(config)
	if err != nil {
		return err
	}
	test := event.Event{Time: d.Env.Now(), Body: &event.Notice{Message: msg.TestMessage.With()}}
	encoded, _ := json.Marshal(test) // without it the text still goes
	return channel.Send(ctx, notifier.Message{Text: chat.Prefix + " " + test.Body.Text(d.Env.Lang), Event: encoded})
}

func (d *doctor) variable(name string) string {
	upper, _ := d.LookupEnv(name)
	lower, _ := d.LookupEnv(strings.ToLower(name))
	return cmp.Or(upper, lower)
}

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

// witness reads the time off the replies that the other checks get.
type witness struct {
	next http.RoundTripper
	now  clock.Clock

	mu sync.Mutex
	// skew is from the server that agrees best, since one may be wrong itself.
	skew time.Duration
	host string
}

func (w *witness) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := w.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if theirs, err := http.ParseTime(reply.Header.Get("Date")); err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		if skew := w.now().Sub(theirs).Abs(); w.host == "" || skew < w.skew {
			w.skew, w.host = skew, request.URL.Hostname()
		}
	}
	return reply, nil
}

func (w *witness) clock() vet.Finding {
	const tolerated = time.Minute
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.host == "":
		return vet.Finding{Check: "clock", Verdict: conform.Skip, Detail: msg.ClockUncompared.With()}
	case w.skew > tolerated:
		return vet.Judge("clock", "", msg.ClockOff.With("host", w.host, "duration", w.skew))
	}
	return vet.Finding{Check: "clock", Verdict: conform.Pass, Detail: msg.ClockAgrees.With("host", w.host)}
}
