package notifier

import (
	"encoding/json"
	"time"

	"github.com/go-resty/resty/v2"
)

// webhook posts plain JSON to any address; every 2xx reply is a success.
var webhook = service{
	kind: "webhook",

	encode: func(request *resty.Request, m Message, _ string, _ time.Time) {
		request.SetBody(struct {
			ID       string          `json:"id,omitempty"`
			Text     string          `json:"text"`
			Priority Priority        `json:"priority"`
			Event    json.RawMessage `json:"event,omitempty"`
		}{m.ID, m.Text, m.Priority, m.Event})
	},

	judge: func([]byte) *Error { return nil },
}
