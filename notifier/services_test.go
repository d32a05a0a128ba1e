package notifier

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

const (
	slackURL      = "https://hooks.slack.com/services/T/B/the-hidden-key"
	discordURL    = "https://discord.com/api/webhooks/1/the-hidden-key"
	telegramURL   = "https://api.telegram.org/bot1:the-hidden-key/sendMessage?chat_id=-1001234567890"
	serverChanSCT = "SCT1thehiddenkey"
	pushPlusURL   = "https://www.pushplus.plus/send?token=the-hidden-key"
	barkURL       = "https://api.day.app/the-hidden-key/title/body"
	ntfyURL       = "https://ntfy.sh/the-hidden-key"
	oneBotURL     = "http://127.0.0.1:3000/send_group_msg?group_id=123456"
	autodlURL     = "https://www.autodl.com/api/v1/wechat/message/send"
)

// everyService has, for each, the request that the text "a <b> @c\nx@y `z`" becomes, and a reply that takes it.
var everyService = []struct {
	kind                     string
	config                   Config
	url, auth, body, success string
}{
	{"slack", Config{URL: slackURL}, slackURL, "", `{"text":"a &lt;b&gt; @c\nx@y ~z~","mrkdwn":false}`, "ok"},
	{
		"discord", Config{URL: discordURL + "?thread_id=7&wait=false"}, discordURL + "?thread_id=7&wait=true", "",
		`{"content":"~~~\na <b> @c\nx@y ˋzˋ\n~~~","allowed_mentions":{"parse":[]},"flags":4}`, `{"id":"1"}`,
	},
	{
		"telegram", Config{URL: telegramURL}, "https://api.telegram.org/bot1:the-hidden-key/sendMessage", "",
		`{"chat_id":-1001234567890,"text":"a <b> ＠c\nx@y ~z~","link_preview_options":{"is_disabled":true}}`, `{"ok":true}`,
	},
	{
		"telegram", Config{URL: "https://api.telegram.org/bot1:the-hidden-key", To: "@gpus"}, "https://api.telegram.org/bot1:the-hidden-key/sendMessage", "",
		`{"chat_id":"@gpus","text":"a <b> ＠c\nx@y ~z~","link_preview_options":{"is_disabled":true}}`, `{"ok":true}`,
	},
	{"serverchan", Config{URL: serverChanSCT}, "https://sctapi.ftqq.com/SCT1thehiddenkey.send", "", `{"title":"a ＜b> @c","desp":"    a <b> @c\n    x@y ~z~"}`, `{"code":0}`},
	{"serverchan", Config{URL: "sctp12thiddenkey"}, "https://12.push.ft07.com/send/sctp12thiddenkey.send", "", `{"title":"a ＜b> @c","desp":"    a <b> @c\n    x@y ~z~"}`, `{"code":0}`},
	{
		"pushplus", Config{URL: "https://www.pushplus.plus/send/the-hidden-key", To: "lab"}, "https://www.pushplus.plus/send", "",
		`{"token":"the-hidden-key","topic":"lab","title":"a ＜b> @c","content":"a ＜b> @c\nx@y ~z~","template":"txt"}`, `{"code":200}`,
	},
	{
		"bark", Config{URL: barkURL}, "https://api.day.app/push", "",
		`{"device_key":"the-hidden-key","title":"a <b> @c","body":"a <b> @c\nx@y ~z~","group":"snipe","level":"timeSensitive"}`, `{"code":200}`,
	},
	{
		"ntfy", Config{URL: "https://example.test/ntfy/gpus", Kind: "ntfy", Secret: "tk_1"}, "https://example.test/ntfy/", "Bearer tk_1",
		`{"topic":"gpus","title":"a <b> @c","message":"a <b> @c\nx@y ~z~","priority":4}`, `{"id":"a"}`,
	},
	{
		"onebot", Config{URL: oneBotURL, Secret: "t"}, "http://127.0.0.1:3000/send_group_msg", "Bearer t",
		`{"group_id":123456,"message":[{"type":"text","data":{"text":"a <b> @c\nx@y ~z~"}}]}`, `{"status":"ok","retcode":0}`,
	},
	{"autodl", Config{URL: autodlURL, Secret: "t"}, autodlURL, "t", `{"title":"snipe","name":"a <b> @c","content":"a <b> @c x@y ~z~"}`, `{"code":"Success"}`},
}

func TestEveryServiceGetsItsOwnFormat(t *testing.T) {
	// The table has ~ for a backquote.
	readable := strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&", "`", "~")
	for _, c := range everyService {
		e := &exchange{status: 200, reply: c.success}
		err := send(t, c.config, e, Message{Text: "a <b> @c\nx@y `z`", Priority: High})
		if body := readable.Replace(e.body); err != nil || e.url != c.url || e.header.Get("Authorization") != c.auth || body != c.body {
			t.Errorf("%s: %v\n%s %v\n%s", c.kind, err, e.url, e.header, body)
		}
		for _, foreign := range []string{"", "{}", "<html>log in</html>"} {
			if send(t, c.config, &exchange{status: 200, reply: foreign}, Message{Text: "x"}) == nil {
				t.Errorf("%s takes %q for a success", c.kind, foreign)
			}
		}
	}
}

func TestRefusalsSayWhetherAndWhenToTryAgain(t *testing.T) {
	for _, c := range []struct {
		url         string
		status      int
		reply, says string
		temporary   bool
		pause       time.Duration
	}{
		{dingtalkURL, 200, `{"errcode":130101,"errmsg":"too fast"}`, "too fast", true, 10 * time.Minute},
		{feishuURL, 400, `{"code":9499,"msg":"too many request"}`, "too many request", true, 0},
		{feishuURL, 400, `{"code":9499,"msg":"Bad Request"}`, "Bad Request", false, 0},
		{wecomURL, 200, `{"errcode":-1,"errmsg":"system busy"}`, "system busy", true, 0},
		{slackURL, 404, "channel_not_found", "channel_not_found", false, 0},
		{slackURL, 429, "", "429", true, 7 * time.Second},
		{discordURL, 429, `{"message":"rate limited","retry_after":1.5}`, "rate limited", true, 1500 * time.Millisecond},
		{discordURL, 404, `{"message":"Unknown Webhook","code":10015}`, "Unknown Webhook", false, day},
		{discordURL, 204, "", "not this service's", false, 0},
		{telegramURL, 429, `{"ok":false,"error_code":429,"parameters":{"retry_after":30}}`, "429", true, 30 * time.Second},
		{telegramURL, 401, `{"ok":false,"error_code":401,"description":"no the-hidden-key\u001b[2J"}`, "no *** [2J", false, 0},
		{serverChanSCT, 400, `{"code":40001,"message":"[AUTH]超过当天的发送次数限制[5]"}`, "40001", true, day},
		{serverChanSCT, 200, `{"code":40001,"message":"no SCT1thehiddenkey"}`, "no ***", false, 0},
		{pushPlusURL, 200, `{"code":0}`, "code 0", false, 0},
		{pushPlusURL, 200, `{"code":900,"msg":"limited"}`, "limited", true, day},
		{barkURL, 400, `{"code":400,"message":"failed to get device token"}`, "device token", false, 0},
		{ntfyURL, 429, `{"code":42908,"error":"daily quota"}`, "daily quota", true, day},
		{oneBotURL, 200, `{"status":"failed","retcode":1200}`, "1200", false, 0},
		{genericURL, 410, "", "410", false, day},
	} {
		err := send(t, Config{URL: c.url}, &exchange{status: c.status, reply: c.reply}, Message{Text: "x"})
		failure, ok := errors.AsType[*Error](err)
		if !ok || failure.Temporary != c.temporary || failure.RetryAfter != c.pause || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%d %s: got %#v", c.status, c.reply, err)
		}
	}
}

func TestATelegramGroupIsFollowedToItsNewNumber(t *testing.T) {
	e := &exchange{status: 400, reply: `{"ok":false,"error_code":400,"parameters":{"migrate_to_chat_id":-1009}}`}
	if err := send(t, Config{URL: telegramURL}, e, Message{Text: "x"}); err == nil || !strings.Contains(e.body, `"chat_id":-1009,`) {
		t.Errorf("%v, %s", err, e.body)
	}
}

func TestBodiesFitOnceEncoded(t *testing.T) {
	for address, limit := range map[string]int{barkURL: 4096, ntfyURL: 8192} {
		e := &exchange{status: 200, reply: `{"code":200,"id":"a"}`}
		if err := send(t, Config{URL: address}, e, Message{Text: strings.Repeat("<", 5000)}); err != nil || len(e.body) > limit || len(e.body) < limit/2 {
			t.Errorf("%s: %d bytes", address, len(e.body))
		}
	}
}

func TestStandardWebhooksAreSigned(t *testing.T) {
	const key, secret = "snipe-example-key-0123456789abcd", "whsec_c25pcGUtZXhhbXBsZS1rZXktMDEyMzQ1Njc4OWFiY2Q="
	at := time.Unix(1767225600, 0)
	if got := signedHeaders(key, "msg_1", at, []byte(`{"type":"gpu.acquired"}`))["webhook-signature"]; got != "v1,amJERrpD0cEbP1h0u/c4GkNne8pFK4FRjM/z6K7T4KI=" {
		t.Errorf("the known vector gives %s", got)
	}
	e := &exchange{status: 204}
	err := send(t, Config{URL: genericURL, Secret: secret}, e, Message{ID: "m1", Text: "<"})
	for name, want := range signedHeaders(key, "m1", at, []byte(e.body)) {
		if got := e.header.Get(name); err != nil || got != want {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestMergeKeepsSomeOfEach(t *testing.T) {
	var messages []Message
	for i := range 10 {
		messages = append(messages, Message{Text: fmt.Sprint("run", i, strings.Repeat("显", 900), "end", i), Priority: Normal})
	}
	messages[2].Priority = High
	merged, count := open(t, Config{URL: wecomURL}).Merge(messages)
	if len(merged.Text) > maxTextBytes || merged.Priority != High || count < 2 || strings.Count(merged.Text, "run") != count || strings.Count(merged.Text, "end") != count {
		t.Errorf("%d in %+v", count, merged)
	}
}

func open(t *testing.T, config Config) *Channel {
	t.Helper()
	channel, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return channel
}

func TestMergeCutsNothingThatFits(t *testing.T) {
	texts := []string{"short", strings.Repeat("long ", 300), "also short"}
	merged, _ := open(t, Config{URL: wecomURL}).Merge([]Message{{Text: texts[0]}, {Text: texts[1]}, {Text: texts[2]}})
	if merged.Text != strings.Join(texts, "\n\n") {
		t.Error(merged.Text)
	}
}

func TestMergeCountsOnlyWhatTheServiceShows(t *testing.T) {
	config, e := Config{URL: autodlURL, Secret: "t"}, &exchange{status: 200, reply: `{"code":"Success"}`}
	messages := slices.Repeat([]Message{{Text: strings.Repeat("x", 80) + "end"}}, 5)
	merged, count := open(t, config).Merge(messages)
	if err := send(t, config, e, merged); err != nil || count != 2 || strings.Count(e.body, "end") != count {
		t.Errorf("%d in %s, %v", count, e.body, err)
	}
}

func TestWhatWasPastedWithAURLDoesNotCompete(t *testing.T) {
	for _, c := range []struct {
		config Config
		want   string
	}{
		{Config{URL: telegramURL + "&text=hi&parse_mode=HTML"}, "/bot1:the-hidden-key/sendMessage"},
		{Config{URL: "https://api.telegram.org/bot1:the-hidden-key/getUpdates", To: " 7\n"}, "/bot1:the-hidden-key/sendMessage"},
		{Config{URL: "https://sctapi.ftqq.com/SCT1thehiddenkey.send?title=hi&desp=ho"}, "/SCT1thehiddenkey.send"},
		{Config{URL: oneBotURL + "&message=hi"}, "/send_group_msg"},
		{
			Config{URL: dingtalkURL + "&timestamp=1&sign=old", Secret: "SECsnipe-example\n"},
			"?access_token=the-hidden-key&sign=ObgEwQrrS62c%2FWvvzVU3sTmaCV%2BKUc42ZMPm36Y7ZKw%3D&timestamp=1767225600004",
		},
	} {
		e := &exchange{status: 200}
		_ = send(t, c.config, e, Message{Text: "x"})
		if !strings.HasSuffix(e.url, c.want) {
			t.Errorf("%s went to %s", c.config.URL, e.url)
		}
	}
}

func TestBarksKeyIsFoundBehindAPrefixAndBeforeASampleText(t *testing.T) {
	const made = "ynJ5Ft4atkMkWeo2PAvFhF"
	for _, c := range []struct{ pasted, posted, key string }{
		{"/" + made + "/", "/push", made},
		{"/" + made + "/title/body?sound=bell", "/push", made},
		{"/bark/" + made, "/bark/push", made},
		{"/apps/bark/" + made + "/推送内容", "/apps/bark/push", made},
		{"/my-phone", "/push", "my-phone"},
		{"/bark/my-phone/", "/bark/push", "my-phone"},
	} {
		e := &exchange{status: 200, reply: `{"code":200}`}
		err := send(t, Config{URL: "https://example.test" + c.pasted, Kind: "bark"}, e, Message{Text: "x"})
		if err != nil || e.url != "https://example.test"+c.posted || !strings.Contains(e.body, `"device_key":"`+c.key+`"`) {
			t.Errorf("%s went to %s as %s: %v", c.pasted, e.url, e.body, err)
		}
	}
}

type replying func() *http.Response

func (r replying) RoundTrip(*http.Request) (*http.Response, error) { return r(), nil }

func TestAReplyThatBreaksOffOrNamesADateIsTriedAgain(t *testing.T) {
	now := time.Unix(1767225600, 0)
	for pause, reply := range map[time.Duration]*http.Response{
		0:         {StatusCode: http.StatusOK, Body: io.NopCloser(io.MultiReader(strings.NewReader(`{"errc`), iotest.ErrReader(io.ErrUnexpectedEOF)))},
		time.Hour: {StatusCode: http.StatusServiceUnavailable, Body: http.NoBody, Header: http.Header{"Retry-After": {now.Add(time.Hour).UTC().Format(http.TimeFormat)}}},
	} {
		channel := open(t, Config{URL: wecomURL, Transport: replying(func() *http.Response { return reply }), Now: func() time.Time { return now }})
		if failure, ok := errors.AsType[*Error](channel.Send(t.Context(), Message{Text: "x"})); !ok || !failure.Temporary || failure.RetryAfter != pause {
			t.Errorf("%#v", failure)
		}
	}
}

func TestASlowCommandIsNotRepeated(t *testing.T) {
	if _, err := exec.LookPath("sleep"); err != nil {
		t.Skip(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	err := open(t, Config{Command: []string{"sleep", "60"}}).Send(ctx, Message{Text: "x"})
	if failure, ok := errors.AsType[*Error](err); !ok || failure.Temporary || !strings.Contains(err.Error(), "no answer in time") {
		t.Errorf("%#v", err)
	}
}

func TestACommandGetsTheTextAsText(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip(err)
	}
	out, text := filepath.Join(t.TempDir(), "out"), `$(exit 1) "; exit 2`
	run := func(script string) error {
		return send(t, Config{Command: []string{"sh", "-c", script, out}}, nil, Message{Text: text})
	}
	err := run(`{ cat; printf '%s|%s' "$SNIPE_TEXT" "$SNIPE_PRIORITY"; } > "$0"`)
	if got, _ := os.ReadFile(out); err != nil || string(got) != text+"\n"+text+"|normal" {
		t.Errorf("%q, %v", got, err)
	}
	for status, temporary := range map[string]bool{"1": false, "75": true} {
		if failure, ok := errors.AsType[*Error](run("echo why; exit " + status)); !ok || failure.Temporary != temporary || !strings.Contains(failure.Error(), "why") {
			t.Errorf("status %s: %#v", status, failure)
		}
	}
}
