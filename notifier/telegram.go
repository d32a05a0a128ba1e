package notifier

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-resty/resty/v2"

	"github.com/gpu-snipe/snipe/internal/base/retry"
)

// telegramMention leaves root@host alone, which mentions nobody.
var telegramMention = regexp.MustCompile(`\B@(\w)`)

// telegramMethod ends a pasted URL. People find their chat's number with getUpdates.
var telegramMethod = regexp.MustCompile(`(?i)(/(sendMessage|getUpdates|getMe))?/?$`)

var telegram = service{
	kind: "telegram", hosts: []string{"api.telegram.org"}, path: "/bot", takesTo: true,
	quotas: []Quota{{1, time.Second}, {20, time.Minute}},

	aim: func(t *target) error {
		t.To = cmp.Or(t.To, t.take("chat_id"))
		if !isInteger(t.To) && !strings.HasPrefix(t.To, "@") {
			return errors.New("a Telegram bot needs the chat's number or @name: set `to`, or end the url with ?chat_id=…")
		}
		t.drop("text", "parse_mode")
		t.url.Path = telegramMethod.ReplaceAllString(t.url.Path, "") + "/sendMessage"
		return nil
	},

	send: func(ctx context.Context, t target, m Message) *Error {
		var movedTo json.Number
		post := posting(encodeTelegram, func(body []byte) (failure *Error) {
			failure, movedTo = judgeTelegram(body)
			return failure
		})
		failure := post(ctx, t, m)
		if movedTo != "" { // the group has become a supergroup
			t.To = movedTo.String()
			return post(ctx, t, m)
		}
		return failure
	},

	sendPicture: func(ctx context.Context, t target, m Message) *Error {
		t.url.Path = strings.TrimSuffix(t.url.Path, "sendMessage") + "sendPhoto" // the query may name a thread
		return posting(func(request *resty.Request, t target, m Message) {
			attach(request, "photo", m.Picture).SetMultipartFormData(map[string]string{"chat_id": t.To})
		}, func(body []byte) *Error {
			failure, _ := judgeTelegram(body)
			return failure
		})(ctx, t, m)
	},
}

type telegramKeyboard struct {
	Rows [][]telegramButton `json:"inline_keyboard"`
}

type telegramButton struct {
	Text string `json:"text"`
	Data string `json:"callback_data"`
}

func isInteger(text string) bool {
	n, err := strconv.ParseInt(text, 10, 64)
	return err == nil && strconv.FormatInt(n, 10) == text
}

func encodeTelegram(request *resty.Request, t target, m Message) {
	var body struct {
		Chat     json.RawMessage `json:"chat_id"`
		Thread   json.Number     `json:"message_thread_id,omitempty"`
		Text     string          `json:"text"`
		Previews struct {
			Disabled bool `json:"is_disabled"`
		} `json:"link_preview_options"`
		Keyboard telegramKeyboard `json:"reply_markup,omitzero"`
	}
	for buttons := range slices.Chunk(m.Buttons, buttonsInARow) {
		var row []telegramButton
		for _, b := range buttons {
			row = append(row, telegramButton{b.Label, b.Data})
		}
		body.Keyboard.Rows = append(body.Keyboard.Rows, row)
	}
	body.Chat = json.RawMessage(t.To)
	if !isInteger(t.To) {
		body.Chat, _ = json.Marshal(t.To) // cannot fail: any string can be encoded
	}
	if thread := t.url.Query().Get("message_thread_id"); isInteger(thread) {
		body.Thread = json.Number(thread)
	}
	body.Text, body.Previews.Disabled = telegramMention.ReplaceAllString(m.Text, "＠$1"), true
	request.SetBody(body)
}

func judgeTelegram(body []byte) (failure *Error, movedTo json.Number) {
	reply := decode[struct {
		OK         bool        `json:"ok"`
		Code       json.Number `json:"error_code"`
		Text       string      `json:"description"`
		Parameters struct {
			RetryAfter float64     `json:"retry_after"`
			MovedTo    json.Number `json:"migrate_to_chat_id"`
		} `json:"parameters"`
	}](body)
	if reply.OK {
		return nil, ""
	}
	return verdict(reply.Code, "ok", reply.Text, transientCodes{"429": retry.Seconds(reply.Parameters.RetryAfter)}), reply.Parameters.MovedTo
}
