package notifier

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/go-resty/resty/v2"

	"github.com/gpu-snipe/snipe/internal/base/retry"
)

const maxReplyBytes = 64 << 10

// posting returns the send function of a service that takes JSON over HTTP. encode fills in the request for one try.
// judge reads the reply's body, whatever its status: for most services a 2xx is not yet a success.
func posting(encode func(*resty.Request, target, Message), judge func(body []byte) *Error) func(context.Context, target, Message) *Error {
	return func(ctx context.Context, t target, m Message) *Error {
		request := resty.NewWithClient(&http.Client{
			Transport:     t.Transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}).SetDoNotParseResponse(true).R().SetContext(ctx).SetHeader("Content-Type", "application/json").SetHeader("User-Agent", "snipe")
		encode(request, t, m)
		reply, err := request.Post(t.url.String())
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		if err != nil {
			return &Error{Temporary: true, reason: err.Error()}
		}
		defer reply.RawBody().Close()
		body, err := io.ReadAll(io.LimitReader(reply.RawBody(), maxReplyBytes))
		said := judge(body)
		switch {
		case !reply.IsSuccess():
			return refusal(reply.RawResponse, said, t.Now())
		case said != nil && err != nil:
			return &Error{Temporary: true, reason: "the reply broke off: " + err.Error()}
		}
		return said
	}
}

// refusal joins a failing status with what the body said, which may be nil.
func refusal(reply *http.Response, said *Error, now time.Time) *Error {
	failure := &Error{reason: fmt.Sprint("HTTP ", reply.StatusCode)}
	if said != nil && said.reason != foreignReply {
		failure = said
		failure.reason = fmt.Sprintf("HTTP %d, %s", reply.StatusCode, said.reason)
	}
	switch status := reply.StatusCode; {
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, status >= 500:
		failure.Temporary, failure.RetryAfter = true, cmp.Or(failure.RetryAfter, retry.After(reply.Header, now))
	case status == http.StatusGone:
		failure.RetryAfter = day
	}
	return failure
}

// buttonsInARow fit a phone's width.
const buttonsInARow = 3

// attach makes the request a form with a picture in that field.
func attach(request *resty.Request, field string, picture []byte) *resty.Request {
	request.Header.Del("Content-Type")
	return request.SetMultipartField(field, "plot.png", "image/png", bytes.NewReader(picture))
}

// withBearer sets the header itself: resty would warn on the terminal about a token over plain HTTP.
func withBearer(request *resty.Request, token string) *resty.Request {
	if token != "" {
		request.SetHeader("Authorization", "Bearer "+token)
	}
	return request
}

// sign returns an HMAC-SHA256 in base64.
func sign(key, message string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(message))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
