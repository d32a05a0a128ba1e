package lambda

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"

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
	"global/forbidden":                                 provider.ErrRefused,
	"global/quota-exceeded":                            provider.ErrRefused,
	"global/invalid-parameters":                        provider.ErrRefused,
	"instance-operations/launch/insufficient-capacity": provider.ErrNoCapacity,
}

// maxPages ends a list whose tokens go round in a circle.
const maxPages = 40

// getPages reads a list. It asks for no pages, but follows them if they come. After an error it returns those that it has read.
func getPages[Page any, P interface {
	*Page
	answer
}](ctx context.Context, a *account, path string) (pages []Page, err error) {
	for query := ""; len(pages) < maxPages; {
		var page Page
		next, err := a.exchange(ctx, wire.Reads, http.MethodGet, path+query, nil, P(&page))
		if err != nil {
			return pages, err
		}
		if pages = append(pages, page); next == "" {
			return pages, nil
		}
		query = "?page_token=" + url.QueryEscape(next)
	}
	return pages, provider.Errorf(provider.ErrUnavailable, "the list of %s has no end", path)
}

// call sends one request.
func (a *account) call(ctx context.Context, effect wire.Effect, method, path string, body any, into answer) error {
	_, err := a.exchange(ctx, effect, method, path, body, into)
	return err
}

// exchange is call, and also returns the token of the next page, if there is one.
func (a *account) exchange(ctx context.Context, effect wire.Effect, method, path string, body any, into answer) (next string, err error) {
	reply, err := a.client.Do(a.client.R().SetContext(ctx).SetBody(body), method, "/api/v1/"+path, effect)
	if err != nil {
		return "", err
	}
	var e envelope
	switch status := reply.StatusCode(); {
	case status >= http.StatusMultipleChoices && status < http.StatusBadRequest:
		return "", a.client.Fail(effect.Unclear(), "HTTP %d: the API has moved to %q; if that is Lambda's, put its host in base_url", status, reply.Header().Get("Location"))
	case json.Unmarshal(reply.Body(), &e) != nil:
	case e.Error.Code != "":
		kind := kinds[e.Error.Code]
		if status >= http.StatusInternalServerError {
			kind = effect.Unclear()
		}
		// An unknown refusal of a stop proves nothing either: a preempted machine looks off, and may bill until it is terminated.
		failure := a.client.Fail(cmp.Or(kind, effect.Unclear()), "%s: %s %s", e.Error.Code, e.Error.Message, e.Error.Suggestion)
		failure.RetryAfter, failure.UnknownCode = wire.RetryAfter(reply), kind == nil
		return "", failure
	case reply.IsSuccess() && json.Unmarshal(e.Data, into) == nil && into.whole():
		return e.More, nil
	}
	return "", a.client.Strange(effect.Unclear(), reply, "is not a reply that the driver knows")
}
