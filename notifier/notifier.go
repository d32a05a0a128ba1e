// Package notifier sends plain-text messages to chat groups, phones, mailboxes, webhooks and commands.
//
// A [Channel] tries each message once: retries and keeping to its quotas are the caller's.
// A webhook's URL is its secret, so no error from this package contains it.
package notifier

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Priority says how much a message deserves to wake someone.
type Priority string

// The priorities.
const (
	Normal Priority = "normal"
	High   Priority = "high"
)

// Message is one thing to tell.
type Message struct {
	// ID stays the same across retries; services that can drop repeats use it.
	ID string `json:"id,omitempty"`
	// Text is plain. A long one loses its middle, and none can mention anyone.
	Text string `json:"text"`
	// Priority is Normal if it is empty.
	Priority Priority `json:"priority"`
	// Event is optional JSON, passed on to a generic webhook or a command.
	Event json.RawMessage `json:"event,omitempty"`
	// Picture is an optional PNG file. It follows the text on Telegram, WeCom, Discord and a Feishu app, and is left out elsewhere.
	Picture []byte `json:"picture,omitempty"`
	// Buttons are shown on Telegram and by a Feishu app.
	Buttons []Button `json:"buttons,omitempty"`
}

// Button sends its data, of at most 64 bytes, to whoever listens for the bot.
type Button struct {
	Label string `json:"label"`
	Data  string `json:"data"`
}

// Config describes a channel.
type Config struct {
	// URL is the address that the service gave, or a key for which [IsKey] holds. docs/reference/chat.md lists the kinds.
	URL string `json:"url"`
	// Kind is the service's name in lower case. Empty means: tell it from the URL.
	Kind string `json:"kind,omitempty"`
	// Secret signs messages, or is the token or password that goes with the URL.
	Secret string `json:"secret,omitempty"`
	// To is Telegram's chat, a Feishu app's person or group, OneBot's group, PushPlus's topic, or e-mail addresses.
	To string `json:"to,omitempty"`
	// Keyword starts every message, for robots that drop messages without it.
	Keyword string `json:"keyword,omitempty"`
	// Command is a program and its arguments, in place of a URL.
	Command []string `json:"command,omitempty"`

	// Transport and Now default to the system's. E-mail uses an [http.Transport]'s dialer and TLS settings.
	Transport http.RoundTripper `json:"-"`
	Now       func() time.Time  `json:"-"`
}

// Error is a message that was not delivered.
type Error struct {
	// Temporary reports whether sending the message again can help.
	Temporary bool
	// RetryAfter is how long the service wants to hear nothing, if that is known.
	RetryAfter time.Duration
	reason     string
}

// Error returns the reason, on one line and without the channel's secrets.
func (e *Error) Error() string { return e.reason }

// Quota is a service's limit: so many messages in any such period.
type Quota struct {
	Count int
	Per   time.Duration
}

const day = 24 * time.Hour

// Channel sends messages to one group. It is safe for concurrent use.
type Channel struct {
	target  target
	service service
	secrets []string
}

const sendTimeout = 15 * time.Second

// New checks the configuration. It sends nothing.
func New(config Config) (*Channel, error) {
	config.Secret, config.To = strings.TrimSpace(config.Secret), strings.TrimSpace(config.To)
	u, err := parseAddress(config)
	if err != nil {
		return nil, err
	}
	service, err := findService(strings.ToLower(config.Kind), u)
	switch {
	case err != nil:
		return nil, err
	case config.Secret != "" && !service.takesSecret:
		return nil, fmt.Errorf("a channel of kind %s has no use for a secret: remove it, or set the right kind", service.kind)
	case config.To != "" && !service.takesTo:
		return nil, fmt.Errorf("a channel of kind %s has no use for `to`: remove it, or set the right kind", service.kind)
	case command.at(u) != (service.kind == command.kind), email.at(u) != (service.kind == email.kind):
		return nil, fmt.Errorf("that is no address for a channel of kind %s: remove kind", service.kind)
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	config.Transport = cmp.Or(config.Transport, http.DefaultTransport)
	c := &Channel{target: target{Config: config, url: *u}, service: service, secrets: secretsOf(u, config.Secret)}
	if service.aim != nil {
		if err := service.aim(&c.target); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// parseAddress returns an empty URL for a command.
func parseAddress(config Config) (*url.URL, error) {
	address := strings.TrimSpace(config.URL)
	if len(config.Command) > 0 {
		if address != "" {
			return nil, errors.New("give a url or a command, not both")
		}
		return &url.URL{}, nil
	}
	if IsKey(address) {
		address = serverChanURL(address)
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || !slices.Contains([]string{"https", "http", "smtps", "smtp"}, u.Scheme) {
		return nil, errors.New("the url must be the whole address, starting with https://, or smtps:// for e-mail")
	}
	return u, nil
}

// To returns the channel for another chat of the same bot.
func (c *Channel) To(chat string) *Channel {
	other := *c
	if other.target.To != chat {
		other.target.To = chat
		other.target.drop("message_thread_id")
	}
	return &other
}

// Kind returns the service that the channel speaks to, as Config.Kind names it.
func (c *Channel) Kind() string { return c.service.kind }

// Quotas returns the service's known limits, those of its free plan where it has several. Send does not keep to them.
func (c *Channel) Quotas() []Quota { return slices.Clone(c.service.quotas) }

// Send tries once to deliver m, for at most 15 seconds. A failure is an [*Error].
// A message whose reply was lost has failed, although it may have arrived.
func (c *Channel) Send(ctx context.Context, m Message) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	m.Text = shorten(strings.TrimSpace(c.target.Keyword+" "+m.Text), maxTextBytes)
	m.Priority = cmp.Or(m.Priority, Normal)
	failure := c.service.send(ctx, c.target, m)
	if failure == nil {
		if len(m.Picture) > 0 && c.service.sendPicture != nil {
			_ = c.service.sendPicture(ctx, c.target, m) // to try again would repeat the text
		}
		return nil
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		failure.reason = "no answer in time: " + failure.reason
	}
	for _, secret := range c.secrets {
		failure.reason = strings.ReplaceAll(failure.reason, secret, "***")
	}
	failure.reason = oneLine(failure.reason, 300)
	return failure
}

// secretsOf returns the parts of an address that a service might echo back.
func secretsOf(u *url.URL, secret string) []string {
	const shortest = 8
	password, _ := u.User.Password()
	parts := append(strings.FieldsFunc(u.Path, func(r rune) bool { return strings.ContainsRune("/.:", r) }), secret, password)
	for _, values := range u.Query() {
		parts = append(parts, values...)
	}
	return slices.DeleteFunc(parts, func(part string) bool { return len(part) < shortest })
}
