// Package notifier sends plain-text messages to chat groups and webhooks.
//
// A webhook's URL is its secret, so no error from this package contains it.
package notifier

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-resty/resty/v2"
)

// Priority says how much a message deserves to wake someone.
type Priority string

// The priorities.
const (
	Normal Priority = "normal"
	High   Priority = "high"
)

// Message is one thing to tell.
type Message struct {
	// ID stays the same across retries; services that can drop repeats use it.
	ID       string
	Text     string
	Priority Priority
	// Event is optional JSON, passed on by the generic webhook.
	Event json.RawMessage
}

// Config describes a channel.
type Config struct {
	URL string `json:"url"`
	// Kind is feishu, dingtalk, wecom or webhook. Empty means: tell it from the URL.
	Kind string `json:"kind,omitempty"`
	// Secret signs messages to Feishu and DingTalk.
	Secret string `json:"secret,omitempty"`
	// Keyword starts every message, for robots that drop messages without it.
	Keyword string `json:"keyword,omitempty"`

	// Transport and Now default to the system's.
	Transport http.RoundTripper `json:"-"`
	Now       func() time.Time  `json:"-"`
}

// Error is a message that was not delivered.
type Error struct {
	// Temporary reports whether sending the message again can help.
	Temporary bool
	reason    string
}

func (e *Error) Error() string { return e.reason }

// service is one kind of webhook.
type service struct {
	kind  string
	hosts []string
	path  string // prefix of the URL's path
	signs bool
	// encode fills in the request for one try at that time.
	encode func(request *resty.Request, m Message, secret string, now time.Time)
	// judge reads a 2xx reply, which for most services is not yet a success.
	judge func(body []byte) *Error
}

var services = []service{feishu, dingtalk, wecom, webhook}

// Channel sends messages to one group. It is safe for concurrent use.
type Channel struct {
	config  Config
	url     *url.URL
	service service
	client  *resty.Client
}

const (
	sendTimeout   = 15 * time.Second
	maxReplyBytes = 64 << 10
)

// New checks the configuration. It sends nothing.
func New(config Config) (*Channel, error) {
	u, err := url.Parse(strings.TrimSpace(config.URL))
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("the url must be the whole webhook address, starting with https://")
	}
	service, err := findService(strings.ToLower(config.Kind), u)
	if err != nil {
		return nil, err
	}
	if config.Secret != "" && !service.signs {
		return nil, fmt.Errorf("messages of kind %s are not signed: remove secret, or set the right kind", service.kind)
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	client := resty.NewWithClient(&http.Client{
		Transport:     cmp.Or(config.Transport, http.DefaultTransport),
		Timeout:       sendTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}).SetHeader("Content-Type", "application/json").SetHeader("User-Agent", "snipe").SetDoNotParseResponse(true)
	return &Channel{config: config, url: u, service: service, client: client}, nil
}

func findService(kind string, u *url.URL) (service, error) {
	var kinds []string
	for _, s := range services {
		atItsAddress := slices.Contains(s.hosts, strings.ToLower(u.Hostname())) && strings.HasPrefix(u.Path, s.path)
		if s.kind == kind || kind == "" && atItsAddress {
			return s, nil
		}
		kinds = append(kinds, s.kind)
	}
	if kind == "" {
		return webhook, nil
	}
	return service{}, fmt.Errorf("kind %q is not one of %s", kind, strings.Join(kinds, ", "))
}

// Kind returns the service that the channel speaks to.
func (c *Channel) Kind() string { return c.service.kind }

// Send tries once to deliver m. A failure is an [*Error].
func (c *Channel) Send(ctx context.Context, m Message) error {
	m.Text = shorten(strings.TrimSpace(c.config.Keyword + " " + m.Text))
	m.Priority = cmp.Or(m.Priority, Normal)
	request := c.client.R().SetContext(ctx)
	c.service.encode(request, m, c.config.Secret, c.config.Now())

	reply, err := request.Post(c.url.String())
	if err != nil {
		var withURL *url.Error
		if errors.As(err, &withURL) {
			err = withURL.Err
		}
		return &Error{Temporary: true, reason: c.redact(err.Error())}
	}
	defer reply.RawBody().Close()
	if status := reply.StatusCode(); status/100 != 2 {
		return &Error{Temporary: status == http.StatusTooManyRequests || status >= 500, reason: fmt.Sprintf("HTTP %d", status)}
	}
	body, _ := io.ReadAll(io.LimitReader(reply.RawBody(), maxReplyBytes)) // a cut reply fails the judge
	if failure := c.service.judge(body); failure != nil {
		failure.reason = c.redact(failure.reason)
		return failure
	}
	return nil
}

// redact removes the parts of the URL that a service might echo back.
func (c *Channel) redact(text string) string {
	const shortestSecret = 8
	parts := append(strings.Split(c.url.Path, "/"), c.config.Secret)
	for _, values := range c.url.Query() {
		parts = append(parts, values...)
	}
	for _, part := range parts {
		if len(part) >= shortestSecret {
			text = strings.ReplaceAll(text, part, "***")
		}
	}
	return text
}
