package bot

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/larkframe"
	"github.com/gpu-snipe/snipe/notifier"
)

// listenToFeishu holds the long connection of an app. Its protocol is known from the vendor's SDK, whose client would compile every API of Feishu's into snipe.
func listenToFeishu(ctx context.Context, client *http.Client, bot notifier.Config, connected func(), receive func(incoming)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, service, pingEvery, err := dialFeishu(ctx, client, bot)
	if err != nil {
		return err
	}
	defer conn.CloseNow() //nolint:errcheck // it has broken, or is no longer wanted
	connected()
	go func() {
		ping := larkframe.Frame{Service: service, Headers: []larkframe.Header{{Key: "type", Value: "ping"}}}
		for conn.Write(ctx, websocket.MessageBinary, ping.Marshal()) == nil && clock.Sleep(ctx, pingEvery) == nil {
			continue
		}
	}()
	var parts larkframe.Parts
	for {
		// Each ping is answered, so a silence of two means a dead connection, as after a laptop's sleep.
		reading, cancel := context.WithTimeout(ctx, 2*pingEvery+5*time.Second)
		_, data, err := conn.Read(reading)
		if cancel(); err != nil {
			return err
		}
		frame := larkframe.Unmarshal(data)
		if frame.Method != larkframe.Data || frame.Get("type") != "event" {
			continue
		}
		payload, whole := parts.Join(frame)
		if !whole {
			continue
		}
		// An event that is not answered within three seconds is sent again.
		frame.Headers, frame.Payload = append(frame.Headers, larkframe.Header{Key: "biz_rt", Value: "0"}), []byte(`{"code":200}`)
		if err := conn.Write(ctx, websocket.MessageBinary, frame.Marshal()); err != nil {
			return err
		}
		if in, ok := readFeishuEvent(payload); ok {
			receive(in)
		}
	}
}

func dialFeishu(ctx context.Context, client *http.Client, bot notifier.Config) (conn *websocket.Conn, service uint64, pingEvery time.Duration, err error) {
	const usualPing, largestFrame = 120, 4 << 20
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	app, err := url.Parse(strings.TrimSpace(bot.URL))
	if err != nil {
		return nil, 0, 0, err
	}
	var reply struct {
		Code int    `json:"code"`
		Text string `json:"msg"`
		Data struct {
			URL          string
			ClientConfig struct{ PingInterval int }
		} `json:"data"`
	}
	credentials := map[string]string{"AppID": notifier.FeishuAppID(app.Path), "AppSecret": strings.TrimSpace(bot.Secret)}
	if _, err := postJSON(ctx, client, app.Scheme+"://"+app.Host+"/callback/ws/endpoint", credentials, &reply); err != nil {
		return nil, 0, 0, err
	}
	address, err := url.Parse(reply.Data.URL)
	if reply.Code != 0 || reply.Data.URL == "" || err != nil {
		return nil, 0, 0, fmt.Errorf("refused with code %d: %s", reply.Code, reply.Text)
	}
	conn, response, err := websocket.Dial(ctx, reply.Data.URL, &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // Dial closes it
	if err != nil && response != nil {
		return nil, 0, 0, fmt.Errorf("refused with status %s: %s", response.Header.Get("Handshake-Status"), response.Header.Get("Handshake-Msg"))
	} else if err != nil {
		return nil, 0, 0, err
	}
	conn.SetReadLimit(largestFrame)
	service, _ = strconv.ParseUint(address.Query().Get("service_id"), 10, 32) // the SDK goes on without it too
	return conn, service, time.Duration(cmp.Or(max(reply.Data.ClientConfig.PingInterval, 0), usualPing)) * time.Second, nil
}

type feishuPerson struct {
	OpenID string `json:"open_id"`
}

type feishuEvent struct {
	Header struct {
		ID   string `json:"event_id"`
		Type string `json:"event_type"`
	} `json:"header"`
	Event struct {
		Sender struct {
			ID feishuPerson `json:"sender_id"`
		} `json:"sender"`
		Message struct {
			ID       string `json:"message_id"`
			Chat     string `json:"chat_id"`
			ChatType string `json:"chat_type"`
			Created  string `json:"create_time"`
			Content  string `json:"content"`
			Mentions []struct {
				Key string `json:"key"`
			} `json:"mentions"`
		} `json:"message"`

		Operator feishuPerson `json:"operator"`
		Action   struct {
			Value struct {
				Data string `json:"data"`
			} `json:"value"`
		} `json:"action"`
		Context struct {
			Chat string `json:"open_chat_id"`
		} `json:"context"`
	} `json:"event"`
}

func readFeishuEvent(payload []byte) (in incoming, ok bool) {
	var e feishuEvent
	if json.Unmarshal(payload, &e) != nil {
		return in, false
	}
	if press := e.Event; e.Header.Type == "card.action.trigger" {
		return incoming{id: e.Header.ID, sender: press.Operator.OpenID, chat: cmp.Or(press.Context.Chat, press.Operator.OpenID), text: press.Action.Value.Data, addressed: true}, true
	}
	m := e.Event.Message
	var content struct {
		Text string `json:"text"`
	}
	created, err := strconv.ParseInt(m.Created, 10, 64)
	if e.Header.Type != "im.message.receive_v1" || err != nil || json.Unmarshal([]byte(m.Content), &content) != nil {
		return in, false
	}
	// Only a mention at the start counts, and is no part of the command.
	mentioned := false
	for _, mention := range m.Mentions {
		if rest, found := strings.CutPrefix(strings.TrimSpace(content.Text), mention.Key); found {
			content.Text, mentioned = rest, true
		}
	}
	return incoming{m.ID, e.Event.Sender.ID.OpenID, m.Chat, content.Text, time.UnixMilli(created), m.ChatType == "p2p" || mentioned}, true
}
