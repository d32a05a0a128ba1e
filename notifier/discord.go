package notifier

import (
	"encoding/json"
	"strings"

	"github.com/go-resty/resty/v2"

	"github.com/gpu-snipe/snipe/internal/base/retry"
)

var discord = service{
	kind: "discord", hosts: []string{"discord.com", "discordapp.com"}, path: "/api/webhooks/",

	aim: func(t *target) error {
		t.drop("wait")
		return nil
	},

	send: posting(func(request *resty.Request, _ target, m Message) {
		const noPreviews = 4
		var body struct {
			Content  string `json:"content"`
			Mentions struct {
				Parse []string `json:"parse"`
			} `json:"allowed_mentions"`
			Flags int `json:"flags"`
		}
		// Markdown cannot be turned off, except within a block of code.
		body.Content = "```\n" + strings.ReplaceAll(m.Text, "`", "ˋ") + "\n```"
		body.Mentions.Parse, body.Flags = []string{}, noPreviews
		// Without waiting, the reply is a success even if the message was not saved.
		request.SetQueryParam("wait", "true").SetBody(body)
	}, func(body []byte) *Error {
		const unknownWebhook = "10015"
		reply := decode[struct {
			ID         string      `json:"id"`
			Code       json.Number `json:"code"`
			Message    string      `json:"message"`
			RetryAfter float64     `json:"retry_after"`
		}](body)
		switch {
		case reply.ID != "":
			return nil
		case reply.Message == "":
			return &Error{reason: foreignReply}
		case reply.Code == unknownWebhook: // asking again earns a restriction
			return &Error{RetryAfter: day, reason: "refused: " + reply.Message}
		}
		return &Error{RetryAfter: retry.Seconds(reply.RetryAfter), reason: "refused: " + reply.Message}
	}),

	sendPicture: posting(func(request *resty.Request, _ target, m Message) {
		attach(request, "files[0]", m.Picture).SetMultipartFormData(map[string]string{"payload_json": "{}"})
	}, func([]byte) *Error { return nil }),
}
