package notifier

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/go-resty/resty/v2"
)

const autodlCharacters = 200

// autodl is AutoDL's push to WeChat. Its limits apply to each user and to each client.
var autodl = service{
	kind: "autodl", hosts: []string{"www.autodl.com"}, path: "/api/v1/wechat/message/send", takesSecret: true,
	quotas: []Quota{{1, time.Minute}, {100, day}}, shows: autodlCharacters,

	aim: func(t *target) error {
		if t.Secret == "" {
			return errors.New("AutoDL's push needs the developer token as its secret")
		}
		return nil
	},

	send: posting(func(request *resty.Request, t target, m Message) {
		request.SetHeader("Authorization", t.Secret).SetBody(struct {
			Title   string `json:"title"`
			Name    string `json:"name"`
			Content string `json:"content"`
		}{"snipe", title(m.Text, 40), oneLine(m.Text, autodlCharacters)})
	}, func(body []byte) *Error {
		reply := decode[struct {
			Code string `json:"code"`
			Text string `json:"msg"`
		}](body)
		return verdict(json.Number(reply.Code), "Success", reply.Text, nil)
	}),
}
