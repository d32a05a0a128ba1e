package notifier

import (
	"strconv"
	"time"

	"github.com/go-resty/resty/v2"
)

var dingtalk = service{
	kind:  "dingtalk",
	hosts: []string{"oapi.dingtalk.com"},
	path:  "/robot/send",
	signs: true,

	encode: func(request *resty.Request, m Message, secret string, now time.Time) {
		var body struct {
			Type string `json:"msgtype"`
			ID   string `json:"msgUuid,omitempty"`
			Text struct {
				Content string `json:"content"`
			} `json:"text"`
		}
		body.Type, body.ID, body.Text.Content = "text", m.ID, m.Text
		request.SetBody(body)
		if secret != "" {
			timestamp := strconv.FormatInt(now.UnixMilli(), 10)
			request.SetQueryParam("timestamp", timestamp).SetQueryParam("sign", sign(secret, timestamp+"\n"+secret))
		}
	},

	judge: judgeErrcode("-1", "410100", "130101"),
}
