package notifier

import (
	"encoding/json"
	"errors"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/go-resty/resty/v2"
)

var ntfyTopic = regexp.MustCompile(`^[-_A-Za-z0-9]{1,64}$`)

var ntfy = service{
	kind: "ntfy", hosts: []string{"ntfy.sh"}, path: "/", takesSecret: true,
	quotas: []Quota{{12, time.Minute}, {250, day}},

	// JSON goes to the server's root, and not to the topic.
	aim: func(t *target) error {
		t.url.Path, t.key = path.Split(strings.TrimSuffix(t.url.Path, "/"))
		if !ntfyTopic.MatchString(t.key) {
			return errors.New("an ntfy url ends with the topic, of at most 64 letters, digits, - and _")
		}
		return nil
	},

	send: posting(func(request *resty.Request, t target, m Message) {
		withBearer(request, t.Secret).SetBody(struct {
			Topic    string `json:"topic"`
			Title    string `json:"title"`
			Message  string `json:"message"`
			Priority int    `json:"priority"`
		}{t.key, title(m.Text, 60), fitEncoded(m.Text, 7000), map[Priority]int{Normal: 3, High: 4}[m.Priority]}) // the body may have 8,192 bytes
	}, func(body []byte) *Error {
		reply := decode[struct {
			ID    string      `json:"id"`
			Code  json.Number `json:"code"`
			Error string      `json:"error"`
		}](body)
		if reply.ID != "" {
			return nil
		}
		return verdict(reply.Code, "ok", reply.Error, transientCodes{"42901": 5 * time.Second, "42908": day})
	}),
}
