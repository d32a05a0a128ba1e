package notifier

import (
	"strconv"
	"time"

	"github.com/go-resty/resty/v2"
)

// dingtalkBlock is how long a robot is blocked once it has sent too fast.
const dingtalkBlock = 10 * time.Minute

var dingtalk = service{
	kind: "dingtalk", hosts: []string{"oapi.dingtalk.com"}, path: "/robot/send", takesSecret: true,
	quotas: []Quota{{20, time.Minute}},

	aim: func(t *target) error {
		if t.Secret != "" {
			t.drop("timestamp", "sign")
		}
		return nil
	},

	send: posting(func(request *resty.Request, t target, m Message) {
		var body struct {
			Type string `json:"msgtype"`
			ID   string `json:"msgUuid,omitempty"`
			Text struct {
				Content string `json:"content"`
			} `json:"text"`
		}
		body.Type, body.ID, body.Text.Content = "text", m.ID, m.Text
		request.SetBody(body)
		if t.Secret != "" {
			timestamp := strconv.FormatInt(t.Now().UnixMilli(), 10)
			request.SetQueryParam("timestamp", timestamp).SetQueryParam("sign", sign(t.Secret, timestamp+"\n"+t.Secret))
		}
	}, judgeErrcode(transientCodes{"-1": 0, "410100": dingtalkBlock, "130101": dingtalkBlock})),
}
