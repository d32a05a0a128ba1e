package notifier

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-resty/resty/v2"
)

const barkHost = "api.day.app"

// barkKey is a device's key as a Bark server makes it.
var barkKey = regexp.MustCompile(`^[0-9A-Za-z]{22}$`)

// barkKeyAt returns which part of a URL's path is the device's key. A server of one's own may have a prefix before it,
// and the URLs that the app offers for copying have a sample title and text after it.
func barkKeyAt(host string, parts []string) int {
	if strings.EqualFold(host, barkHost) {
		return 0
	}
	if at := slices.IndexFunc(parts, barkKey.MatchString); at >= 0 {
		return at
	}
	return len(parts) - 1
}

var bark = service{
	kind: "bark", hosts: []string{barkHost}, path: "/",

	aim: func(t *target) error {
		parts := strings.Split(strings.Trim(t.url.Path, "/"), "/")
		at := barkKeyAt(t.url.Hostname(), parts)
		t.key, t.url.Path, t.url.RawQuery = parts[at], path.Join("/", path.Join(parts[:at]...), "push"), ""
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
