package notifier

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/go-resty/resty/v2"
)

var pushPlus = service{
	kind: "pushplus", hosts: []string{"www.pushplus.plus", "pushplus.plus"}, path: "/send", takesSecret: true, takesTo: true,
	quotas: []Quota{{5, time.Minute}, {200, day}},

	aim: func(t *target) error {
		base, inPath, _ := strings.Cut(t.url.Path, "/send")
		t.key, t.To = cmp.Or(t.Secret, t.take("token"), strings.Trim(inPath, "/")), cmp.Or(t.To, t.take("topic"))
		t.url.Path, t.url.RawQuery = base+"/send", ""
		if t.key == "" {
			return errors.New("PushPlus needs its token: set secret, or end the url with ?token=…")
		}
		return nil
	},

	send: posting(func(request *resty.Request, t target, m Message) {
		text := disarm(m.Text)
		request.SetBody(struct {
			Token    string `json:"token"`
			Topic    string `json:"topic,omitempty"`
			Title    string `json:"title"`
			Content  string `json:"content"`
			Template string `json:"template"`
		}{t.key, t.To, title(text, 100), text, "txt"})
	}, judgeCode("200", transientCodes{"500": 0, "900": day})), // after a 900, each request worsens the ban
}
