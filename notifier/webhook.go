package notifier

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-resty/resty/v2"
)

// webhookVersion changes only if a field of the payload does. A new field needs none.
const webhookVersion = 1

type webhookPayload struct {
	Version int `json:"version"`
	Message
}

// webhook posts plain JSON to any address; every 2xx reply is a success. With a secret it follows Standard Webhooks.
var webhook = service{
	kind: "webhook", at: func(*url.URL) bool { return true }, takesSecret: true,

	aim: func(t *target) error {
		encoded, marked := strings.CutPrefix(t.Secret, "whsec_")
		key, err := base64.StdEncoding.DecodeString(encoded)
		t.key = string(key)
		valid := marked && err == nil && len(key) >= 24 && len(key) <= 64
		if t.Secret != "" && !valid {
			return errors.New("a webhook's secret is whsec_ and 24 to 64 bytes in base64; for a chat service's robot, set kind")
		}
		return nil
	},

	send: func(ctx context.Context, t target, m Message) *Error {
		body, err := json.Marshal(webhookPayload{webhookVersion, m})
		if err != nil {
			return &Error{reason: err.Error()}
		}
		return posting(func(request *resty.Request, t target, m Message) {
			request.SetBody(body)
			if t.key != "" {
				request.SetHeaders(signedHeaders(t.key, cmp.Or(m.ID, rand.Text()), t.Now(), body))
			}
		}, func([]byte) *Error { return nil })(ctx, t, m)
	},
}

func signedHeaders(key, id string, now time.Time, body []byte) map[string]string {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	return map[string]string{"webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": "v1," + sign(key, id+"."+timestamp+"."+string(body))}
}
