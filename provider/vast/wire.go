package vast

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/provider"
)

const maxReplyBytes = 32 << 20

// effect says what a call does, which decides what an unclear answer to it means.
type effect int

const (
	reads effect = iota
	// changes alters an existing instance, and a refusal of it leaves nothing behind.
	changes
	// spends orders or starts an instance, which a refusal may have done all the same.
	spends
)

func (e effect) unclear() error {
	if e == reads {
		return provider.ErrUnavailable
	}
	return provider.ErrOutcomeUnknown
}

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
// since it can name an instance. No error quotes a reply beyond its message: replies hold keys.
func (a *account) call(ctx context.Context, effect effect, method, path string, body, data any) error {
	var v verdict
	fail := func(kind error, format string, args ...any) error {
		detail := fmt.Sprintf(format, args...)
		for _, secret := range []string{a.token, v.AccountKey, v.InstanceKey} {
			if secret != "" {
				detail = strings.ReplaceAll(detail, secret, "***")
			}
		}
		return provider.Errorf(kind, "%.300s", strings.Join(strings.Fields(detail), " "))
	}

	reply, err := a.client.R().SetContext(ctx).SetBody(body).Execute(method, path)
	switch {
	case err != nil && neverSent(err):
		return fail(provider.ErrUnavailable, "%v", err)
	case err != nil:
		return fail(effect.unclear(), "%v", err)
	case reply.StatusCode() == http.StatusTooManyRequests:
		return fail(provider.ErrThrottled, "HTTP 429")
	}

	path, _, _ = strings.Cut(path, "?")
	v.status = reply.StatusCode()
	var shapeErr error
	if data != nil {
		shapeErr = json.Unmarshal(reply.Body(), data)
	}
	switch {
	case json.Unmarshal(reply.Body(), &v) != nil:
		return fail(effect.unclear(), "HTTP %d from %s is not a reply of Vast.ai", v.status, path)
	case v.failed():
		return fail(v.kind(effect), "HTTP %d %s %s", v.status, v.Code, cmp.Or(v.Msg, v.Detail))
	case v.Success == nil && effect != reads:
		return fail(effect.unclear(), "the reply from %s does not say whether it succeeded", path)
	case shapeErr != nil:
		return fail(effect.unclear(), "the reply from %s has an unknown shape: %v", path, shapeErr)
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

// kind classifies a failure. A 404 alone proves nothing gone: a bad key gets one too.
func (v verdict) kind(effect effect) error {
	switch {
	case v.status >= http.StatusInternalServerError:
		return effect.unclear()
	case v.status == http.StatusUnauthorized, v.says("auth_error", "Invalid user key"):
		return provider.ErrCredentials
	case v.says("API requests too frequent"):
		return provider.ErrThrottled
	case effect == reads && v.status == http.StatusNotFound && v.Code != "":
		return provider.ErrCredentials
	case effect == reads:
		return provider.ErrUnavailable
	}
	return v.refusal(effect)
}

// refusal classifies the failure of a call that changes something.
func (v verdict) refusal(effect effect) error {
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
	case effect == changes && (v.Success != nil && !*v.Success || v.Code != ""):
		return provider.ErrRefused
	}
	return provider.ErrOutcomeUnknown
}

func neverSent(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect")
}
