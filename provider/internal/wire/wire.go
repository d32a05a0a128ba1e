// Package wire is what the drivers share of speaking HTTP to a market.
package wire

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/go-resty/resty/v2"

	"github.com/gpu-snipe/snipe/internal/base/redact"
	"github.com/gpu-snipe/snipe/internal/base/retry"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	maxReplyBytes = 32 << 20
	// longestDetail is in characters. Only the first quotedBytes of a reply are searched for secrets, and shown.
	longestDetail, longestQuote, quotedBytes = 500, 200, 1 << 20
)

// Client is one account's connection.
type Client struct {
	*resty.Client
	// Token is the account's, as the market takes it.
	Token string
	cache provider.Cache
}

// Open returns a client for the configured host, or else that one. The caller has it send the token.
func Open(config provider.Config, defaultBaseURL string) (*Client, error) {
	token := redact.Bare(string(config.Token))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, provider.Errorf(provider.ErrCredentials, "the token is empty or has stray characters")
	}
	if config.HTTP == nil {
		return nil, errors.New("provider: Config.HTTP is nil")
	}
	httpClient := *config.HTTP
	// Following a redirect would send an order twice.
	httpClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client := resty.NewWithClient(&httpClient).
		SetBaseURL(strings.TrimRight(cmp.Or(config.BaseURL, defaultBaseURL), "/")).
		SetHeader("User-Agent", "snipe").
		SetDisableWarn(true). // it would print to standard error
		SetResponseBodyLimit(maxReplyBytes)
	return &Client{client, token, config.Cache}, nil
}

// Do sends a request. It fails if no reply comes, with the effect's unclear kind unless nothing was sent, and on HTTP 429.
func (c *Client) Do(request *resty.Request, method, path string, effect Effect) (*resty.Response, error) {
	reply, err := request.Execute(method, path)
	switch {
	case err != nil && neverSent(err):
		return nil, c.Fail(provider.ErrUnavailable, "%v", err)
	case err != nil:
		return nil, c.Fail(effect.Unclear(), "%v", err)
	case reply.StatusCode() == http.StatusTooManyRequests:
		return nil, &provider.Error{Kind: provider.ErrThrottled, Detail: "HTTP 429", RetryAfter: RetryAfter(reply)}
	}
	return reply, nil
}

// Fail returns an error whose detail is one short line without secrets.
func (c *Client) Fail(kind error, format string, args ...any) *provider.Error {
	return &provider.Error{Kind: kind, Detail: shorten(redact.Text(fmt.Sprintf(format, args...), c.Token), longestDetail)}
}

// Refusal is Fail for a no from the market. A nil kind stands for a code that the driver does not know.
func (c *Client) Refusal(kind error, effect Effect, format string, args ...any) *provider.Error {
	failure := c.Fail(cmp.Or(kind, effect.ofUnknownCode()), format, args...)
	failure.UnknownCode = kind == nil
	return failure
}

// Strange returns the error for a reply that is not understood, which says what is wrong with it and quotes it.
func (c *Client) Strange(kind error, reply *resty.Response, wrong string) *provider.Error {
	body := reply.Body()
	failure := c.Fail(kind, "HTTP %d from %s %s", reply.StatusCode(), reply.Request.RawRequest.URL.Path, wrong)
	if quote := shorten(redact.Text(string(body[:min(len(body), quotedBytes)]), c.Token), longestQuote); quote != "" {
		failure.Detail += ": " + quote
	}
	failure.RetryAfter = RetryAfter(reply)
	return failure
}

func shorten(text string, most int) string {
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return string(runes)
}

func neverSent(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect")
}

// RetryAfter returns how long a reply asks to be left alone, or 0. A date counts from the market's own clock.
func RetryAfter(reply *resty.Response) time.Duration {
	now, _ := http.ParseTime(reply.Header().Get("Date")) // without it, a date says nothing
	return retry.After(reply.Header(), now)
}

// Cached returns a list that rarely changes, from the cache if it is there. An empty one is not kept.
func Cached[Row any](c *Client, key string, fetch func() ([]Row, error)) (rows []Row, err error) {
	if c.cache != nil {
		if cached, ok := c.cache.Get(key); ok && json.Unmarshal(cached, &rows) == nil {
			return rows, nil
		}
	}
	if rows, err = fetch(); err != nil {
		return nil, err
	}
	if encoded, err := json.Marshal(rows); err == nil && c.cache != nil && len(rows) > 0 {
		c.cache.Put(key, encoded)
	}
	return rows, nil
}
