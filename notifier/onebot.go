package notifier

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/go-resty/resty/v2"
)

// oneBot reaches a QQ group through the user's own bridge.
var oneBot = service{
	kind: "onebot", at: func(u *url.URL) bool { return strings.HasSuffix(u.Path, "/send_group_msg") }, takesSecret: true, takesTo: true,
	quotas: []Quota{{1, time.Second}},

	aim: func(t *target) error {
		t.To = cmp.Or(t.To, t.take("group_id"))
		if !isInteger(t.To) {
			return errors.New("OneBot needs the group's number: set `to`, or end the url with ?group_id=…")
		}
		t.drop("message")
		t.url.Path = strings.TrimSuffix(strings.TrimSuffix(t.url.Path, "/"), "/send_group_msg") + "/send_group_msg"
		return nil
	},

	send: posting(func(request *resty.Request, t target, m Message) {
		// As a string, the message would be searched for CQ codes.
		var segment struct {
			Type string `json:"type"`
			Data struct {
				Text string `json:"text"`
			} `json:"data"`
		}
		segment.Type, segment.Data.Text = "text", m.Text
		withBearer(request, t.Secret).SetBody(struct {
			Group   json.Number `json:"group_id"`
			Message []any       `json:"message"`
		}{json.Number(t.To), []any{segment}})
	}, func(body []byte) *Error {
		reply := decode[struct {
			Status  string      `json:"status"`
			Code    json.Number `json:"retcode"`
			Message string      `json:"message"`
		}](body)
		if reply.Status == "ok" || reply.Status == "async" { // the bridge has queued it, and a repeat would double it
			return nil
		}
		return verdict(reply.Code, "ok", cmp.Or(reply.Message, reply.Status), nil)
	}),
}
