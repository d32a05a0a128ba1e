package notifier

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/go-resty/resty/v2"
)

var feishu = service{
	kind:  "feishu",
	hosts: []string{"open.feishu.cn", "open.larksuite.com"},
	path:  "/open-apis/bot/v2/hook/",
	signs: true,

	encode: func(request *resty.Request, m Message, secret string, now time.Time) {
		var body struct {
			Timestamp string `json:"timestamp,omitempty"`
			Sign      string `json:"sign,omitempty"`
			Type      string `json:"msg_type"`
			Content   struct {
				Text string `json:"text"`
			} `json:"content"`
		}
		body.Type, body.Content.Text = "text", disarm(m.Text)
		if secret != "" {
			// Unlike DingTalk: seconds, and the string is the key of an empty message.
			body.Timestamp = strconv.FormatInt(now.Unix(), 10)
			body.Sign = sign(body.Timestamp+"\n"+secret, "")
		}
		request.SetBody(body)
	},

	judge: func(body []byte) *Error {
		var reply struct {
			Code json.Number `json:"code"`
			Text string      `json:"msg"`
		}
		_ = json.Unmarshal(body, &reply) // leaves the code missing
		return verdict(reply.Code, reply.Text, "11232")
	},
}
