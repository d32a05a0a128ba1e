package vast

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/redact"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

// verdict is what any reply may say about its call. Each field may be missing, and HTTP 200 may be a failure.
type verdict struct {
	Success *bool  `json:"success"`
	Code    string `json:"error"`
	Msg     string `json:"msg"`
	Detail  string `json:"detail"`
	// The secrets are read only to keep them out of errors.
	AccountKey  string `json:"api_key"`
	InstanceKey string `json:"instance_api_key"`

	status int
}

// call sends one request and decodes the reply into data, unless that is nil. A refusal is decoded too,
// since it can name an instance.
func (a *account) call(ctx context.Context, effect wire.Effect, method, path string, body, data any) error {
	return a.exchange(ctx, effect, method, path, body, data, func() bool { return true })
}

// read is a call that only reads. whole says whether the decoded data has what it must.
func (a *account) read(ctx context.Context, method, path string, body, data any, whole func() bool) error {
	return a.exchange(ctx, wire.Reads, method, path, body, data, whole)
}

func (a *account) exchange(ctx context.Context, effect wire.Effect, method, path string, body, data any, whole func() bool) error {
	reply, err := a.client.Do(a.client.R().SetContext(ctx).SetBody(body), method, path, effect)
	if err != nil {
		return err
	}
	var shapeErr error
	if data != nil {
		shapeErr = json.Unmarshal(reply.Body(), data)
	}
	switch v := (verdict{status: reply.StatusCode()}); {
	case json.Unmarshal(reply.Body(), &v) != nil:
		return a.client.Strange(effect.Unclear(), reply, "is not a reply of Vast.ai")
	case v.failed():
		return a.client.Refusal(v.kind(effect), effect, "HTTP %d %s %s", v.status, v.Code, redact.Text(cmp.Or(v.Msg, v.Detail), v.AccountKey, v.InstanceKey))
	case v.Success == nil && effect != wire.Reads:
		return a.client.Strange(effect.Unclear(), reply, "does not say whether it succeeded")
	case shapeErr != nil || !whole():
		return a.client.Strange(effect.Unclear(), reply, "has an unknown shape")
	}
	return nil
}

func (v verdict) failed() bool {
	if v.Success != nil {
		return v.status != http.StatusOK || !*v.Success
	}
	return v.status != http.StatusOK || v.Code != ""
}

// says looks at the code and the message alike, since a specific code may come inside the message of a generic one.
func (v verdict) says(words ...string) bool {
	text := v.Code + "\n" + v.Msg + "\n" + v.Detail
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// kind classifies a failure, or returns nil for a refusal that it does not know. A 404 alone proves nothing gone: a bad key gets one too.
func (v verdict) kind(effect wire.Effect) error {
	switch {
	case v.status >= http.StatusInternalServerError:
		return effect.Unclear()
	case v.says("Two Factor Authentication", "Session expired"): // the key of a two-factor session gets a 404 once that is over
		return provider.ErrSecondFactor
	case v.status == http.StatusUnauthorized, v.says("auth_error", "Invalid user key"):
		return provider.ErrCredentials
	case v.says("API requests too frequent"):
		return provider.ErrThrottled
	case effect == wire.Reads:
		return nil
	}
	return v.refusal()
}

// refusal classifies the failure of a call that changes something.
func (v verdict) refusal() error {
	switch {
	case v.says("state change queued"):
		return provider.ErrQueued
	case v.says("no_such_ask"):
		return provider.ErrNoCapacity
	case v.says("insufficient_credit", "Your account lacks credit"):
		return provider.ErrNoFunds
	case v.Code == "no_such_instance", v.Code == "not_found":
		return provider.ErrNotFound
	case (v.status == http.StatusBadRequest || v.status == http.StatusForbidden) &&
		slices.Contains([]string{"invalid_args", "invalid_price", "no_ssh_key_for_vm"}, v.Code):
		return provider.ErrRefused
	case v.Success != nil && !*v.Success, v.Code != "":
		return nil
	}
	return provider.ErrOutcomeUnknown
}
