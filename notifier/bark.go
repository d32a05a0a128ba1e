package notifier

import (
	"errors"
	"strings"

	"github.com/go-resty/resty/v2"
)

var bark = service{
	kind: "bark", hosts: []string{"api.day.app"}, path: "/",

	aim: func(t *target) error {
		t.key, _, _ = strings.Cut(strings.TrimPrefix(t.url.Path, "/"), "/")
		t.url.Path, t.url.RawQuery = "/push", ""
		if t.key == "" {
			return errors.New("a Bark url ends with the device's key: copy it from the app")
		}
		return nil
	},

	send: posting(func(request *resty.Request, t target, m Message) {
		body := struct {
			Key   string `json:"device_key"`
			Title string `json:"title"`
			Body  string `json:"body"`
			Group string `json:"group"`
			Level string `json:"level,omitempty"`
		}{Key: t.key, Title: title(m.Text, 60), Body: fitEncoded(m.Text, 3000), Group: "snipe"} // Apple takes 4,096 bytes in all
		if m.Priority == High {
			body.Level = "timeSensitive"
		}
		request.SetBody(body)
	}, judgeCode("200", transientCodes{"500": 0})),
}
