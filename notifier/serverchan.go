package notifier

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/go-resty/resty/v2"
)

var (
	serverChanKey  = regexp.MustCompile(`^(?:SCT\d+\w{8,}|sctp(\d+)t[\w-]{8,})$`)
	serverChanHost = regexp.MustCompile(`(?i)^(sctapi\.ftqq\.com|\d+\.push\.ft07\.com)$`)
)

// IsKey reports whether text is a secret that will do for a URL, as ServerChan's keys do.
func IsKey(text string) bool { return serverChanKey.MatchString(text) }

func serverChanURL(key string) string {
	if user := serverChanKey.FindStringSubmatch(key)[1]; user != "" {
		return "https://" + user + ".push.ft07.com/send/" + key + ".send"
	}
	return "https://sctapi.ftqq.com/" + key + ".send"
}

var serverChan = service{
	kind: "serverchan", at: func(u *url.URL) bool { return serverChanHost.MatchString(u.Hostname()) },
	quotas: []Quota{{5, day}},

	aim: func(t *target) error {
		t.drop("title", "desp")
		return nil
	},

	send: posting(func(request *resty.Request, _ target, m Message) {
		const code = "    " // the text is always Markdown, in which this makes it a block of code
		request.SetBody(struct {
			Title string `json:"title"`
			Text  string `json:"desp"`
		}{title(disarm(m.Text), 32), code + strings.NewReplacer("\r\n", "\n"+code, "\r", "\n"+code, "\n", "\n"+code).Replace(m.Text)})
	}, func(body []byte) *Error {
		failure := judgeCode("0", nil)(body)
		// The day's quota comes with several codes, which have other meanings too.
		if failure != nil && strings.Contains(failure.reason, "发送次数") {
			failure.Temporary, failure.RetryAfter = true, day
		}
		return failure
	}),
}
