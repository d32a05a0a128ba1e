package notifier

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/go-resty/resty/v2"
)

var (
	// slackEscapes also disarm <!channel> and links.
	slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	slackError   = regexp.MustCompile(`^[a-z_]+$`)
)

var slack = service{
	kind: "slack", hosts: []string{"hooks.slack.com", "hooks.slack-gov.com"}, path: "/",
	quotas: []Quota{{1, time.Second}},

	aim: func(t *target) error {
		if strings.HasPrefix(t.url.Path, "/triggers/") || strings.HasPrefix(t.url.Path, "/workflows/") {
			return errors.New("that is a Slack workflow's address: add an incoming webhook, whose address has /services/")
		}
		return nil
	},

	send: posting(func(request *resty.Request, _ target, m Message) {
		request.SetBody(struct {
			Text     string `json:"text"`
			Markdown bool   `json:"mrkdwn"`
		}{Text: slackEscapes.Replace(m.Text)})
	}, func(body []byte) *Error {
		switch word := strings.TrimSpace(string(body)); {
		case word == "ok":
			return nil
		case slackError.MatchString(word):
			return &Error{reason: "refused: " + word}
		}
		return &Error{reason: foreignReply}
	}),
}
