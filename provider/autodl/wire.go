package autodl

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-resty/resty/v2"

	"github.com/gpu-snipe/snipe/provider"
)

const maxReplyBytes = 32 << 20

// effect says what a call does, which decides what an unclear answer to it means.
type effect int

const (
	reads effect = iota
	// switches changes the state of an existing instance; repeating it cannot make a second one.
	switches
	creates
)

// envelope wraps every reply. Failures too arrive as HTTP 200.
type envelope struct {
	Code string          `json:"code"`
	Msg  string          `json:"msg"`
	Data json.RawMessage `json:"data"`
}

type paging struct {
	Index int `json:"page_index"`
	Size  int `json:"page_size"`
}

type page[Row any] struct {
	Rows  []Row `json:"list"`
	Pages *int  `json:"max_page"`
	Total int   `json:"result_total"`
}

func (c *console) read(ctx context.Context, path string, body, data any) error {
	return c.call(ctx, reads, path, body, data)
}

// call sends one request, a GET if body is nil, and decodes the reply's data unless data is nil.
func (c *console) call(ctx context.Context, effect effect, path string, body, data any) error {
	fail := func(kind error, detail string) *provider.Error {
		return &provider.Error{Kind: kind, Detail: strings.ReplaceAll(detail, c.token, "***")}
	}
	unclear := provider.ErrOutcomeUnknown
	if effect == reads {
		unclear = provider.ErrUnavailable
	}

	request, method := c.client.R().SetContext(ctx), http.MethodGet
	if body != nil {
		request, method = request.SetBody(body), http.MethodPost
	}
	reply, err := request.Execute(method, path)
	switch {
	case err != nil && neverSent(err):
		return fail(provider.ErrUnavailable, err.Error())
	case err != nil:
		return fail(unclear, err.Error())
	case reply.StatusCode() == http.StatusTooManyRequests:
		failure := fail(provider.ErrThrottled, "HTTP 429")
		failure.RetryAfter = retryAfter(reply)
		return failure
	}

	var answer envelope
	if json.Unmarshal(reply.Body(), &answer) != nil || answer.Code == "" {
		failure := fail(unclear, fmt.Sprintf("HTTP %d from %s is not an AutoDL reply%s", reply.StatusCode(), path, c.excerpt(reply.Body())))
		failure.RetryAfter = retryAfter(reply)
		return failure
	}
	if answer.Code != "Success" {
		return fail(answer.kind(effect), strings.TrimSpace(answer.Code+" "+answer.Msg))
	}
	if data == nil {
		return nil
	}
	// A success without data must not read as an empty list.
	if len(answer.Data) == 0 || string(answer.Data) == "null" {
		return fail(unclear, path+" answered without data")
	}
	if err := json.Unmarshal(answer.Data, data); err != nil {
		return fail(unclear, fmt.Sprintf("the reply from %s has an unknown shape: %v", path, err))
	}
	return nil
}

// kind classifies a failure by code and message together: several codes are generic.
func (e envelope) kind(effect effect) error {
	says := func(words string) bool { return strings.Contains(e.Msg, words) }
	switch e.Code {
	case "AuthorizeFailed":
		return provider.ErrCredentials
	case "TORecharge":
		return provider.ErrNoFunds
	case "MachineGpuNumUpdateFailed":
		return provider.ErrNoCapacity
	case "RecordNotFoundError":
		return provider.ErrNotFound
	}
	switch {
	case says("GPU不足"), says("暂无库存"):
		return provider.ErrNoCapacity
	case e.Code == "TORealName", e.Code == "OrderUnpaidMoreThanThree", e.Code == "RequestParameterIsWrong":
		return provider.ErrRefused
	case effect == creates:
		// Nothing says that an internal error or a busy server leaves no instance behind.
		return provider.ErrOutcomeUnknown
	case says("频繁"), says("验证码"):
		return provider.ErrThrottled
	case effect == reads, e.Code == "ServerBusy":
		return provider.ErrUnavailable
	}
	// A full host refuses a power-on with a generic code; the next listing tells whether it was that.
	return provider.ErrRefused
}

func neverSent(err error) bool {
	var op *net.OpError
	return errors.As(err, &op) && (op.Op == "dial" || op.Op == "proxyconnect")
}

func retryAfter(reply *resty.Response) time.Duration {
	value := reply.Header().Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(value)
	now, dateErr := http.ParseTime(reply.Header().Get("Date"))
	if err != nil || dateErr != nil {
		return 0
	}
	return max(until.Sub(now), 0)
}

// excerpt quotes the start of a foreign reply. JSON is never quoted: instance rows hold passwords.
func (c *console) excerpt(body []byte) string {
	if len(body) == 0 || bytes.Contains(body, []byte(`":`)) {
		return ""
	}
	text := strings.ReplaceAll(string(body), c.token, "***")
	return fmt.Sprintf(": %.100q", strings.Join(strings.Fields(text), " "))
}

// catalogue reads a list that rarely changes, from the cache if it is there.
func catalogue[Row any](ctx context.Context, c *console, path string, body any) ([]Row, error) {
	var rows []Row
	if c.cache != nil {
		if cached, ok := c.cache.Get(path); ok && json.Unmarshal(cached, &rows) == nil {
			return rows, nil
		}
	}
	if err := c.read(ctx, path, body, &rows); err != nil {
		return nil, err
	}
	if encoded, err := json.Marshal(rows); err == nil && c.cache != nil && len(rows) > 0 {
		c.cache.Put(path, encoded)
	}
	return rows, nil
}
