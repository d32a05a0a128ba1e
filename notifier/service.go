package notifier

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// service is one kind of channel.
type service struct {
	kind string
	// Its URLs have one of these hosts and start with this path, unless at is there to tell them.
	hosts []string
	path  string
	at    func(*url.URL) bool
	// takesSecret and takesTo say which settings mean something to it.
	takesSecret, takesTo bool
	quotas               []Quota
	// shows is how much of a text it shows, if that is less than maxTextBytes.
	shows int
	// aim checks the target and turns what was pasted into what is posted to. It may be nil.
	aim func(*target) error
	// send tries once.
	send func(ctx context.Context, t target, m Message) *Error
	// sendPicture is nil for a service that takes none.
	sendPicture func(ctx context.Context, t target, m Message) *Error
}

// target is where a channel's messages go.
type target struct {
	Config
	url url.URL
	// key is a secret that was in the URL, and belongs in the body.
	key string
	// token is a Feishu app's.
	token *accessToken
}

var services = []service{feishuApp, feishu, dingtalk, wecom, slack, discord, telegram, serverChan, pushPlus, bark, ntfy, oneBot, autodl, email, command, webhook}

// owns reports whether a URL is the service's own.
func (s service) owns(u *url.URL) bool {
	if s.at != nil {
		return s.at(u)
	}
	return s.ownsHost(u) && strings.HasPrefix(u.Path, s.path)
}

func (s service) ownsHost(u *url.URL) bool {
	return slices.Contains(s.hosts, strings.ToLower(u.Hostname()))
}

// drop removes parameters that were pasted with the URL, and would compete with the message's own.
func (t *target) drop(parameters ...string) {
	for _, parameter := range parameters {
		t.take(parameter)
	}
}

// take moves a parameter out of the URL's query.
func (t *target) take(parameter string) string {
	query := t.url.Query()
	if !query.Has(parameter) {
		return ""
	}
	value := query.Get(parameter)
	query.Del(parameter)
	t.url.RawQuery = query.Encode()
	return value
}

func findService(kind string, u *url.URL) (service, error) {
	for _, s := range services {
		if s.kind == kind || kind == "" && s.owns(u) {
			return s, nil
		} else if kind == "" && s.ownsHost(u) { // as a plain webhook, its refusals would pass for successes
			return s, fmt.Errorf("an address of kind %s has %s after the host: copy it again, or set kind", s.kind, s.path)
		}
	}
	return service{}, fmt.Errorf("kind %q is not one of %s", kind, strings.Join(Kinds(), ", "))
}

// Kinds lists the values of Config.Kind.
func Kinds() []string {
	kinds := make([]string, len(services))
	for i, s := range services {
		kinds[i] = s.kind
	}
	return kinds
}
