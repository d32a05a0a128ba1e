package lambda

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

// answer is the data of a success. whole reports whether it has what all such data has.
type answer interface{ whole() bool }

type envelope struct {
	Data  json.RawMessage `json:"data"`
	More  string          `json:"page_token"`
	Error struct {
		Code       string `json:"code"`
		Message    string `json:"message"`
		Suggestion string `json:"suggestion"`
	} `json:"error"`
}

// kinds has the codes that prove that a call did nothing.
var kinds = map[string]error{
	"global/invalid-api-key":                           provider.ErrCredentials,
	"global/rate-limited":                              provider.ErrThrottled,
	"global/account-inactive":                          provider.ErrNoFunds,
	"global/invalid-address":                           provider.ErrNoFunds,
	"global/object-does-not-exist":                     provider.ErrNotFound,
	"global/quota-exceeded":                            provider.ErrRefused,
	"global/invalid-parameters":                        provider.ErrRefused,
	"instance-operations/launch/insufficient-capacity": provider.ErrNoCapacity,
}

func (a *account) get(ctx context.Context, path string, into answer) error {
	return a.call(ctx, wire.Reads, http.MethodGet, path, nil, into)
}

// call sends one request.
func (a *account) call(ctx context.Context, effect wire.Effect, method, path string, body any, into answer) error {
	reply, err := a.client.Do(a.client.R().SetContext(ctx).SetBody(body), method, "/api/v1/"+path, effect)
	if err != nil {
		return err
	}
	var e envelope
	switch status := reply.StatusCode(); {
	case status >= http.StatusMultipleChoices && status < http.StatusBadRequest:
		return a.client.Fail(effect.Unclear(), "HTTP %d: the API has moved to %q; if that is Lambda's, put its host in base_url", status, reply.Header().Get("Location"))
	case json.Unmarshal(reply.Body(), &e) != nil:
	case e.Error.Code != "":
		kind, known := kinds[e.Error.Code]
		if !known || status >= http.StatusInternalServerError {
			kind = effect.Unclear()
		}
		failure := a.client.Fail(kind, "%s: %s %s", e.Error.Code, e.Error.Message, e.Error.Suggestion)
		failure.RetryAfter = wire.RetryAfter(reply)
		return failure
	case e.More != "":
		return a.client.Fail(effect.Unclear(), "%s came in pages, which were not asked for", path)
	case reply.IsSuccess() && json.Unmarshal(e.Data, into) == nil && into.whole():
		return nil
	}
	return a.client.Strange(effect.Unclear(), reply, "is not a reply that the driver knows")
}
