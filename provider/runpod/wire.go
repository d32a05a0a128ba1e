package runpod

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/go-resty/resty/v2"

	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

// answer is the body of a success. whole reports whether it has what every such body has.
type answer interface{ whole() bool }

// problem is the body of a failure, after RFC 9457.
type problem struct {
	Status int      `json:"status"`
	Title  string   `json:"title"`
	Detail string   `json:"detail"`
	Errors []string `json:"errors"`
}

func effectOf(method string) wire.Effect {
	if method == http.MethodGet {
		return wire.Reads
	}
	return wire.Spends
}

// call sends one request. into is nil where success has no body.
func (a *account) call(ctx context.Context, method, path string, body any, into answer) error {
	reply, err := a.client.Do(a.client.R().SetContext(ctx).SetBody(body), method, path, effectOf(method))
	if err != nil {
		return err
	}
	return a.read(reply, into)
}

func (a *account) read(reply *resty.Response, into answer) error {
	effect := effectOf(reply.Request.Method)
	var p problem
	switch {
	case into == nil && reply.StatusCode() == http.StatusNoContent:
		return nil
	case into != nil && reply.IsSuccess() && json.Unmarshal(reply.Body(), into) == nil && into.whole():
		return nil
	case reply.IsError() && json.Unmarshal(reply.Body(), &p) == nil && p.Title+p.Detail != "":
		p.Status = reply.StatusCode()
		return a.client.Fail(p.kind(effect), "HTTP %d %s: %s %s", p.Status, p.Title, p.Detail, strings.Join(p.Errors, "; "))
	}
	return a.client.Strange(effect.Unclear(), reply, "is not a reply that the driver knows")
}

func (p problem) kind(effect wire.Effect) error {
	readsOnly := effect == wire.Reads
	switch {
	case p.Status == http.StatusUnauthorized, p.Status == http.StatusForbidden && readsOnly:
		return provider.ErrCredentials
	case p.Status == http.StatusBadRequest && readsOnly, p.Status == http.StatusUnprocessableEntity && readsOnly:
		return provider.ErrRefused
	case readsOnly, p.Status >= http.StatusInternalServerError:
		return effect.Unclear()
	// No code tells a full market from a broken rule. Other words are a refusal, which the caller tries only a few times.
	case strings.Contains(p.Detail, "no longer any instances available"), strings.Contains(p.Detail, "not enough free GPUs"):
		return provider.ErrNoCapacity
	}
	switch p.Status {
	case http.StatusPaymentRequired:
		return provider.ErrNoFunds
	case http.StatusNotFound:
		return provider.ErrNotFound
	case http.StatusBadRequest, http.StatusForbidden, http.StatusConflict, http.StatusUnprocessableEntity:
		return provider.ErrRefused
	}
	return provider.ErrOutcomeUnknown
}
