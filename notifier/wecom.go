package notifier

import (
	"time"

	"github.com/go-resty/resty/v2"
)

var wecom = service{
	kind:  "wecom",
	hosts: []string{"qyapi.weixin.qq.com"},
	path:  "/cgi-bin/webhook/send",

	encode: func(request *resty.Request, m Message, _ string, _ time.Time) {
		var body struct {
			Type string `json:"msgtype"`
			Text struct {
				Content string `json:"content"`
			} `json:"text"`
		}
		body.Type, body.Text.Content = "text", disarm(m.Text)
		request.SetBody(body)
	},

	judge: judgeErrcode("45009"),
}
