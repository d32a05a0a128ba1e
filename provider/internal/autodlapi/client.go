// Package autodlapi is what AutoDL's console and its official API have in common.
package autodlapi

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

// Client is one account's connection.
type Client struct {
	*wire.Client
	// IfDenied is the remedy for a call that the account has no right to.
	IfDenied string
}

// Open returns a client whose paths begin after /api/v1.
func Open(config provider.Config, defaultBaseURL string) (Client, error) {
	client, err := wire.Open(config, defaultBaseURL)
	if err == nil {
		client.SetBaseURL(client.BaseURL+"/api/v1").SetHeader("Authorization", client.Token)
	}
	return Client{Client: client}, err
}

// envelope wraps every reply. Failures too arrive as HTTP 200.
type envelope struct {
	Code string          `json:"code"`
	Msg  string          `json:"msg"`
	Data json.RawMessage `json:"data"`
}

// Read is a Call that changes nothing.
func (c Client) Read(ctx context.Context, path string, body, data any) error {
	return c.Call(ctx, wire.Reads, path, body, data)
}

// Call sends one request, a GET if body is nil, and decodes the reply's data unless data is nil.
func (c Client) Call(ctx context.Context, effect wire.Effect, path string, body, data any) error {
	request, method, unclear := c.R().SetContext(ctx), http.MethodGet, effect.Unclear()
	if body != nil {
		request, method = request.SetBody(body), http.MethodPost
	}
	reply, err := c.Do(request, method, path, effect)
	if err != nil {
		return err
	}
	var answer envelope
	switch {
	case json.Unmarshal(reply.Body(), &answer) != nil || answer.Code == "":
		return c.Strange(unclear, reply, "is not an AutoDL reply")
	case answer.Code != "Success" && strings.Contains(answer.Msg, denied):
		return c.Fail(provider.ErrRefused, "%s %s %s", answer.Code, answer.Msg, c.IfDenied)
	case answer.Code != "Success":
		return c.Refusal(answer.kind(effect), effect, "%s %s", answer.Code, answer.Msg)
	case data == nil:
		return nil
	case len(answer.Data) == 0 || string(answer.Data) == "null": // missing data must not read as an empty list
		return c.Strange(unclear, reply, "has no data")
	case json.Unmarshal(answer.Data, data) != nil:
		return c.Strange(unclear, reply, "has an unknown shape")
	}
	if flaw := flawOf(data); flaw != "" {
		return c.Strange(unclear, reply, flaw)
	}
	return nil
}

const denied = "无当前资源访问权限"

// flawOf asks data what it lacks, if it has a method Flaw: any object decodes into any struct.
func flawOf(data any) string {
	if checked, ok := data.(interface{ Flaw() string }); ok {
		return checked.Flaw()
	}
	return ""
}

type newID string

func (id newID) Flaw() string { return wire.Lacks("instance id", id != "") }

// Create orders an instance and returns its id.
func (c Client) Create(ctx context.Context, path string, body any) (string, error) {
	var id newID
	err := c.Call(ctx, wire.Spends, path, body, &id)
	return string(id), err
}

// kind classifies a failure by code and message together: several codes are generic. It returns nil for one that it does not know.
func (e envelope) kind(effect wire.Effect) error {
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
	case e.Code == "TORealName", e.Code == "OrderUnpaidMoreThanThree", e.Code == "RequestParameterIsWrong", e.Code == "FacilityNotSupported":
		return provider.ErrRefused
	case effect == wire.Spends: // nothing says that a busy server leaves no instance behind
	case says("频繁"), says("验证码"):
		return provider.ErrThrottled
	case e.Code == "ServerBusy":
		return provider.ErrUnavailable
	}
	return nil
}
