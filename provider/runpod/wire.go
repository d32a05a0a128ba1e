package runpod

import (
	"context"
	"encoding/json"
	"net/http"
	"regexp"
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
		if p.Status == http.StatusBadRequest && effect == wire.Spends {
			effect = wire.Changes // the specification says to try the next candidate, so nothing was made
		}
		return a.client.Refusal(p.kind(effect), effect, "HTTP %d %s: %s %s", p.Status, p.Title, p.Detail, strings.Join(p.Errors, "; "))
	}
	return a.client.Strange(effect.Unclear(), reply, "is not a reply that the driver knows")
}

// soldOut matches the wordings of a full market that have been reported. No code tells one from a broken rule.
var soldOut = regexp.MustCompile(`(?i)no (longer any )?instances (currently )?available|does not have the resources|not enough free GPUs`)

// kind classifies a failure, or returns nil for a refusal that it does not know.
func (p problem) kind(effect wire.Effect) error {
	readsOnly := effect == wire.Reads
	switch {
	case p.Status == http.StatusUnauthorized, p.Status == http.StatusForbidden && readsOnly:
		return provider.ErrCredentials
	case p.Status == http.StatusUnprocessableEntity:
		return provider.ErrRefused
	case p.Status >= http.StatusInternalServerError:
		return effect.Unclear()
	case readsOnly:
		return nil
	case soldOut.MatchString(p.Detail):
		return provider.ErrNoCapacity
	}
	switch p.Status {
	case http.StatusPaymentRequired:
		return provider.ErrNoFunds
	case http.StatusNotFound:
		return provider.ErrNotFound
	case http.StatusForbidden, http.StatusConflict:
		return provider.ErrRefused
	}
	return nil
}
