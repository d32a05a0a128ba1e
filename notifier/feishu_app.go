package notifier

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-resty/resty/v2"
)

// feishuApp is the bot of an app, which unlike a group's robot can send pictures and buttons, and receive.
// Its URL is the app's page in the developer console, https://open.feishu.cn/app/APP-ID, and its secret the app's.
var feishuApp = service{
	kind: "feishu_app", takesSecret: true, takesTo: true, quotas: []Quota{{5, time.Second}},
	at: func(u *url.URL) bool { return feishu.ownsHost(u) && strings.HasPrefix(u.Path, "/app/") },

	aim: func(t *target) error {
		if t.key = FeishuAppID(t.url.Path); t.key == "" || t.Secret == "" {
			return errors.New("a Feishu app needs the url https://open.feishu.cn/app/APP-ID, and its App Secret as `secret`")
		}
		if !strings.HasPrefix(t.To, "ou_") && !strings.HasPrefix(t.To, "oc_") {
			return errors.New("a Feishu app needs `to`: a person's open id (ou_…), or a group's chat id (oc_…)")
		}
		t.token = &accessToken{}
		return nil
	},

	send: func(ctx context.Context, t target, m Message) *Error {
		if len(m.Buttons) > 0 {
			return sendAsApp(ctx, t, m.ID, "interactive", feishuCardOf(m))
		}
		return sendAsApp(ctx, t, m.ID, "text", map[string]string{"text": disarm(m.Text)})
	},

	sendPicture: func(ctx context.Context, t target, m Message) *Error {
		reply, failure := callAsApp(ctx, t, "im/v1/images", func(request *resty.Request) {
			attach(request, "image", m.Picture).SetMultipartFormData(map[string]string{"image_type": "message"})
		})
		if failure != nil {
			return failure
		}
		return sendAsApp(ctx, t, "", "image", map[string]string{"image_key": reply.Data.ImageKey})
	},
}

// FeishuAppID returns the id in the path of an app's address, or "".
func FeishuAppID(urlPath string) string {
	rest, isApp := strings.CutPrefix(urlPath, "/app/")
	if id, _, _ := strings.Cut(rest, "/"); isApp {
		return id
	}
	return ""
}

type feishuReply struct {
	Token  string `json:"tenant_access_token"`
	Expire int    `json:"expire"`
	Code   int    `json:"code"`
	Data   struct {
		ImageKey string `json:"image_key"`
	} `json:"data"`
}

// accessToken is kept for as long as it lasts, because each request counts against an organisation's monthly quota.
type accessToken struct {
	mu      sync.Mutex
	value   string
	expires time.Time
}

func (a *accessToken) get(ctx context.Context, t target, renew bool) (string, *Error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if renew || !t.Now().Before(a.expires) {
		reply, failure := callFeishu(ctx, t, "auth/v3/tenant_access_token/internal", func(request *resty.Request) {
			request.SetBody(map[string]string{"app_id": t.key, "app_secret": t.Secret})
		})
		if failure != nil {
			return "", failure
		}
		a.value, a.expires = reply.Token, t.Now().Add(time.Duration(reply.Expire)*time.Second-time.Minute)
	}
	return a.value, nil
}

func callFeishu(ctx context.Context, t target, api string, encode func(*resty.Request)) (reply feishuReply, failure *Error) {
	t.url.Path, t.url.RawQuery, t.url.Fragment = path.Join("/open-apis", api), "", ""
	failure = posting(func(request *resty.Request, _ target, _ Message) { encode(request) }, func(body []byte) *Error {
		reply = decode[feishuReply](body)
		return judgeCode("0", nil)(body)
	})(ctx, t, Message{})
	return reply, failure
}

// callAsApp asks for a new token once if the present one is refused.
func callAsApp(ctx context.Context, t target, api string, encode func(*resty.Request)) (reply feishuReply, failure *Error) {
	tokenRefused := []int{99991663, 99991664, 99991671}
	for _, renew := range []bool{false, true} {
		token, noToken := t.token.get(ctx, t, renew)
		if noToken != nil {
			return reply, noToken
		}
		reply, failure = callFeishu(ctx, t, api, func(request *resty.Request) { encode(withBearer(request, token)) })
		if !slices.Contains(tokenRefused, reply.Code) {
			break
		}
	}
	return reply, failure
}

func sendAsApp(ctx context.Context, t target, id, kind string, content any) *Error {
	var body struct {
		To      string `json:"receive_id"`
		Kind    string `json:"msg_type"`
		Content string `json:"content"`
		UUID    string `json:"uuid,omitempty"`
	}
	encoded, _ := json.Marshal(content) // cannot fail: it is made of strings
	if body.To, body.Kind, body.Content = t.To, kind, string(encoded); id != "" {
		body.UUID = fmt.Sprintf("%.16x", sha256.Sum256([]byte(id))) // the field is short
	}
	idType := "open_id"
	if strings.HasPrefix(t.To, "oc_") {
		idType = "chat_id"
	}
	_, failure := callAsApp(ctx, t, "im/v1/messages", func(request *resty.Request) { request.SetQueryParam("receive_id_type", idType).SetBody(body) })
	return failure
}

// feishuElement is a card, or any part of one.
type feishuElement struct {
	Tag      string          `json:"tag,omitempty"`
	Content  string          `json:"content,omitempty"`
	Text     *feishuElement  `json:"text,omitempty"`
	Elements []feishuElement `json:"elements,omitempty"`
	Actions  []feishuElement `json:"actions,omitempty"`
	// Value comes back with a press. It has to be an object.
	Value struct {
		Data string `json:"data"`
	} `json:"value,omitzero"`
}

func feishuCardOf(m Message) feishuElement {
	plain := func(text string) *feishuElement { return &feishuElement{Tag: "plain_text", Content: disarm(text)} }
	card := feishuElement{Elements: []feishuElement{{Tag: "div", Text: plain(m.Text)}}}
	for buttons := range slices.Chunk(m.Buttons, buttonsInARow) {
		row := feishuElement{Tag: "action"}
		for _, b := range buttons {
			button := feishuElement{Tag: "button", Text: plain(b.Label)}
			button.Value.Data = b.Data
			row.Actions = append(row.Actions, button)
		}
		card.Elements = append(card.Elements, row)
	}
	return card
}
