package bot

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/notifier"
)

// telegramBot is a pasted address up to the bot's token.
var telegramBot = regexp.MustCompile(`^.*?/bot[^/?]+`)

type telegramPeer struct {
	ID   int64  `json:"id"`
	Type string `json:"type"`
}

func (p telegramPeer) String() string { return strconv.FormatInt(p.ID, 10) }

type telegramMessage struct {
	ID   int64        `json:"message_id"`
	Date int64        `json:"date"`
	Text string       `json:"text"`
	From telegramPeer `json:"from"`
	Chat telegramPeer `json:"chat"`
	// OnBehalfOf is set if From is made up.
	OnBehalfOf *telegramPeer `json:"sender_chat"`
}

type telegramUpdate struct {
	ID      int64            `json:"update_id"`
	Message *telegramMessage `json:"message"`
	Press   *struct {
		ID      string          `json:"id"`
		From    telegramPeer    `json:"from"`
		Data    string          `json:"data"`
		Message telegramMessage `json:"message"`
	} `json:"callback_query"`
}

// listenToTelegram polls getUpdates. It keeps no offset across breaks: the last updates then come again, and are known by their ids.
func listenToTelegram(ctx context.Context, client *http.Client, bot notifier.Config, connected func(), receive func(incoming)) error {
	const longPoll = 50
	api := telegramBot.FindString(strings.TrimSpace(bot.URL))
	request := struct {
		Offset  int64    `json:"offset,omitempty"`
		Timeout int      `json:"timeout"`
		Kinds   []string `json:"allowed_updates"`
	}{Kinds: []string{"message", "callback_query"}}
	for {
		var reply struct {
			OK          bool             `json:"ok"`
			Description string           `json:"description"`
			Updates     []telegramUpdate `json:"result"`
		}
		polling, cancel := context.WithTimeout(ctx, (longPoll+15)*time.Second)
		status, err := postJSON(polling, client, api+"/getUpdates", request, &reply)
		switch cancel(); {
		case err != nil:
			return err
		case status == http.StatusConflict:
			return msg.OtherListener.With()
		case !reply.OK:
			return fmt.Errorf("HTTP %d: %s", status, reply.Description)
		case request.Timeout == 0: // the first poll returns at once, to show that the token works
			connected()
		}
		// After a quiet week the next id is random, and an offset above it would hide it.
		request.Timeout, request.Offset = longPoll, 0
		for _, update := range reply.Updates {
			request.Offset = update.ID + 1
			if m := update.Message; m != nil && m.OnBehalfOf == nil {
				addressed := m.Chat.Type == "private" || strings.HasPrefix(m.Text, "/")
				receive(incoming{fmt.Sprint(m.Chat, "/", m.ID), m.From.String(), m.Chat.String(), m.Text, time.Unix(m.Date, 0), addressed})
			} else if press := update.Press; press != nil {
				receive(incoming{id: press.ID, sender: press.From.String(), chat: press.Message.Chat.String(), text: press.Data, addressed: true})
				acknowledging, cancel := context.WithTimeout(ctx, 5*time.Second)
				// Without this, the button only spins for longer.
				_, _ = postJSON(acknowledging, client, api+"/answerCallbackQuery", map[string]string{"callback_query_id": press.ID}, new(struct{}))
				cancel()
			}
		}
	}
}
