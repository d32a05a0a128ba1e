package notifier

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

const (
	feishuURL   = "https://open.feishu.cn/open-apis/bot/v2/hook/the-hidden-key"
	dingtalkURL = "https://oapi.dingtalk.com/robot/send?access_token=the-hidden-key"
	wecomURL    = "https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=the-hidden-key"
	genericURL  = "https://example.test/the-hidden-key"
)

// exchange is a transport that records one request and answers it. Status 0 is a network failure.
type exchange struct {
	status           int
	reply            string
	url, query, body string
	header           http.Header
}

func (e *exchange) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil || e.status == 0 {
		return nil, errors.New("connection reset")
	}
	e.url, e.header = r.URL.String(), r.Header
	e.query, e.body = r.URL.RawQuery, strings.TrimSpace(string(body))
	return &http.Response{
		StatusCode: e.status, Header: http.Header{"Location": {"/elsewhere"}, "Retry-After": {"7"}},
		Body: io.NopCloser(strings.NewReader(e.reply)), Request: r,
	}, nil
}

func send(t *testing.T, config Config, e *exchange, m Message) error {
	t.Helper()
	config.Transport = e
	config.Now = func() time.Time { return time.UnixMilli(1767225600004) }
	channel, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return channel.Send(t.Context(), m)
}

func TestWireFormats(t *testing.T) {
	message := Message{ID: "m1", Text: "hi <@all>", Priority: High, Event: []byte(`{"type":"acquired"}`)}
	for name, c := range map[string]struct {
		config      Config
		query, body string
	}{
		"feishu": {
			Config{URL: feishuURL, Secret: "snipe-example"}, "",
			`{"timestamp":"1767225600","sign":"HDETAgNxEuA6GPuR9l1hs6uMTiOSSIXzUJtH7uh/AjY=","msg_type":"text","content":{"text":"hi ＜@all\u003e"}}`,
		},
		"feishu, unsigned, with a keyword": {
			Config{URL: genericURL, Kind: "Feishu", Keyword: "显卡"}, "",
			`{"msg_type":"text","content":{"text":"显卡 hi ＜@all\u003e"}}`,
		},
		"dingtalk": {
			Config{URL: dingtalkURL, Secret: "SECsnipe-example"},
			"access_token=the-hidden-key&sign=ObgEwQrrS62c%2FWvvzVU3sTmaCV%2BKUc42ZMPm36Y7ZKw%3D&timestamp=1767225600004",
			`{"msgtype":"text","msgUuid":"m1","text":{"content":"hi \u003c@all\u003e"}}`,
		},
		"wecom": {Config{URL: wecomURL}, "key=the-hidden-key", `{"msgtype":"text","text":{"content":"hi ＜@all\u003e"}}`},
		"a look-alike host is generic": {
			Config{URL: "https://open.feishu.cn.example.test/open-apis/bot/v2/hook/x"}, "",
			`{"version":1,"id":"m1","text":"hi \u003c@all\u003e","priority":"high","event":{"type":"acquired"}}`,
		},
	} {
		e := &exchange{status: 200, reply: `{"code":0,"errcode":"0"}`}
		if err := send(t, c.config, e, message); err != nil || e.query != c.query || e.body != c.body {
			t.Errorf("%s: %v\nquery %s\nbody  %s", name, err, e.query, e.body)
		}
	}
}

func TestFailuresAreJudgedByTheBodyAndHideTheURL(t *testing.T) {
	for _, c := range []struct {
		url       string
		status    int
		reply     string
		temporary bool
	}{
		{feishuURL, 200, `{"code":19021,"msg":"sign match fail"}`, false},
		{feishuURL, 200, `{"code":11232,"msg":"frequency limited"}`, true},
		{feishuURL, 200, `{}`, false},
		{dingtalkURL, 200, `<html>log in to the campus network</html>`, false},
		{dingtalkURL, 200, `{"errcode":300001,"errmsg":"token the-hidden-key is not exist"}`, false},
		{dingtalkURL, 200, `{"errcode":-1}`, true},
		{wecomURL, 200, `{"errcode":45009}`, true},
		{wecomURL, 0, ``, true},
		{genericURL, 302, ``, false},
		{genericURL, 404, ``, false},
		{genericURL, 408, ``, true},
		{genericURL, 503, ``, true},
	} {
		err := send(t, Config{URL: c.url}, &exchange{status: c.status, reply: c.reply}, Message{Text: "x"})
		var failure *Error
		if !errors.As(err, &failure) || failure.Temporary != c.temporary || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%d %s: got %#v", c.status, c.reply, err)
		}
	}
}

func TestLongTextKeepsBothEnds(t *testing.T) {
	for pad := range 4 {
		got := disarm("start" + strings.Repeat("x", pad) + strings.Repeat("显<", 2000) + "\xffend")
		if len(got) > maxTextBytes || !utf8.ValidString(got) || !strings.HasPrefix(got, "start") || !strings.HasSuffix(got, "end") {
			t.Errorf("%d bytes: %q", len(got), got)
		}
	}
}

func TestBadConfigurations(t *testing.T) {
	for _, config := range []Config{
		{URL: "open.feishu.cn/the-hidden-key"}, {URL: "https://a b/the-hidden-key"},
		{URL: "https://open.feishu.cn/open-apis/bot/hook/the-hidden-key"}, {URL: "https://www.pushplus.plus/the-hidden-key"},
		{URL: genericURL, Kind: "pigeon"}, {URL: wecomURL, Secret: "s"}, {URL: wecomURL, To: "me"},
		{URL: genericURL, Secret: "SEChidden"}, {URL: genericURL, Kind: "email"}, {URL: genericURL, Kind: "command"}, {URL: genericURL, Command: []string{"x"}},
		{URL: "https://hooks.slack.com/triggers/the-hidden-key"}, {URL: "https://api.telegram.org/bot1:the-hidden-key"}, {URL: "https://www.pushplus.plus/send"},
		{URL: "https://api.day.app/"}, {URL: "https://ntfy.sh/a.hidden"}, {URL: "http://127.0.0.1/send_group_msg"}, {URL: autodlURL},
		{URL: "smtps://me:the-hidden-key@example.test"}, {URL: "smtps://me@example.test:the-hidden-key@example.test", To: "a\r\nBcc: b"},
	} {
		if _, err := New(config); err == nil || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%+v: got %v", config, err)
		}
	}
}
