package notifier

import (
	"crypto/md5"
	"fmt"
	"time"

	"github.com/go-resty/resty/v2"
)

var wecom = service{
	kind: "wecom", hosts: []string{"qyapi.weixin.qq.com"}, path: "/cgi-bin/webhook/send",
	quotas: []Quota{{20, time.Minute}},

	send: posting(func(request *resty.Request, _ target, m Message) {
		var body struct {
			Type string `json:"msgtype"`
			Text struct {
				Content string `json:"content"`
			} `json:"text"`
		}
		body.Type, body.Text.Content = "text", disarm(m.Text)
		request.SetBody(body)
	}, judgeErrcode(transientCodes{"-1": 0, "45009": time.Minute})),

	sendPicture: posting(func(request *resty.Request, _ target, m Message) {
		var body struct {
			Type  string `json:"msgtype"`
			Image struct {
				Data []byte `json:"base64"`
				Sum  string `json:"md5"`
			} `json:"image"`
		}
		body.Type, body.Image.Data, body.Image.Sum = "image", m.Picture, fmt.Sprintf("%x", md5.Sum(m.Picture))
		request.SetBody(body)
	}, judgeErrcode(nil)),
}
