package notifier

import (
	"strconv"
	"strings"
	"time"

	"github.com/go-resty/resty/v2"
)

var feishu = service{
	kind: "feishu", hosts: []string{"open.feishu.cn", "open.larksuite.com"}, path: "/open-apis/bot/v2/hook/", takesSecret: true,
	quotas: []Quota{{5, time.Second}, {100, time.Minute}},

	send: posting(func(request *resty.Request, t target, m Message) {
		var body struct {
			Timestamp string `json:"timestamp,omitempty"`
			Sign      string `json:"sign,omitempty"`
			Type      string `json:"msg_type"`
			Content   struct {
				Text string `json:"text"`
			} `json:"content"`
		}
		body.Type, body.Content.Text = "text", disarm(m.Text)
		if t.Secret != "" {
			// Unlike DingTalk: seconds, and the string is the key of an empty message.
			body.Timestamp = strconv.FormatInt(t.Now().Unix(), 10)
			body.Sign = sign(body.Timestamp+"\n"+t.Secret, "")
		}
		request.SetBody(body)
	}, func(body []byte) *Error {
		failure := judgeCode("0", transientCodes{"11232": 0})(body)
		// A burst is refused with code 9499, which a malformed request gets too.
		if failure != nil && strings.Contains(strings.ToLower(failure.reason), "too many request") {
			failure.Temporary = true
		}
		return failure
	}),
}
