package chatbots

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/gpu-snipe/snipe/internal/base/larkframe"
)

// The one app, and the person who scans the code that makes it.
const (
	FeishuAppID  = "cli_standin"
	FeishuSecret = "stand-in-app-secret"
	FeishuOwner  = "ou_owner"
)

// Feishu is the registration of an app, its long connection, and its messages. It sends each event in two frames, the second first,
// and sends those that were not acknowledged again over the next connection.
type Feishu struct {
	Outbox

	mu     sync.Mutex
	tokens int
	events int
	conn   *websocket.Conn
	// unacknowledged has payloads by the id of their frames.
	unacknowledged map[string][]byte
}

// FeishuMessage is what a person writes. ID makes it a repetition of an earlier one.
type FeishuMessage struct {
	ID, From, Text string
	// InGroup is set for a group, and Mentions if it begins with the bot's name.
	InGroup, Mentions bool
	Age               time.Duration
}

// Write delivers a message.
func (f *Feishu) Write(ctx context.Context, m FeishuMessage) {
	message := object{"message_id": m.ID, "chat_id": "oc_" + m.From, "chat_type": "p2p", "message_type": "text", "create_time": fmt.Sprint(time.Now().Add(-m.Age).UnixMilli())}
	if m.InGroup {
		message["chat_id"], message["chat_type"] = "oc_group", "group"
	}
	if m.Mentions {
		m.Text, message["mentions"] = "@_user_1 "+m.Text, []object{{"key": "@_user_1", "name": "snipe"}}
	}
	content, _ := json.Marshal(object{"text": m.Text})
	message["content"] = string(content)
	f.deliver(ctx, "im.message.receive_v1", object{"sender": object{"sender_id": object{"open_id": m.From}}, "message": message})
}

// Press delivers the press of a button with that data.
func (f *Feishu) Press(ctx context.Context, from, data string) {
	f.deliver(ctx, "card.action.trigger", object{"operator": object{"open_id": from}, "action": object{"value": object{"data": data}}, "context": object{"open_chat_id": "oc_" + from}})
}

// HangUp ends the long connection.
func (f *Feishu) HangUp() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.conn != nil {
		_ = f.conn.CloseNow() // it may have ended
		f.conn = nil
	}
}

// RevokeToken has the present access token refused before its time.
func (f *Feishu) RevokeToken() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.tokens++
}

// Unacknowledged counts the events that the service would send again.
func (f *Feishu) Unacknowledged() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.unacknowledged)
}

func (f *Feishu) deliver(ctx context.Context, kind string, event object) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events++
	id := fmt.Sprint("event", f.events)
	if f.unacknowledged == nil {
		f.unacknowledged = map[string][]byte{}
	}
	f.unacknowledged[id], _ = json.Marshal(object{"schema": "2.0", "header": object{"event_id": id, "event_type": kind}, "event": event})
	f.push(ctx, id)
}

func (f *Feishu) push(ctx context.Context, id string) {
	payload := f.unacknowledged[id]
	halves := [][]byte{payload[:len(payload)/2], payload[len(payload)/2:]}
	for seq := 1; seq >= 0 && f.conn != nil; seq-- {
		frame := larkframe.Frame{Method: larkframe.Data, Payload: halves[seq], Headers: []larkframe.Header{
			{Key: "type", Value: "event"}, {Key: "message_id", Value: id}, {Key: "sum", Value: "2"}, {Key: "seq", Value: strconv.Itoa(seq)},
		}}
		_ = f.conn.Write(ctx, websocket.MessageBinary, frame.Marshal()) // it then stays unacknowledged
	}
}

func (f *Feishu) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/oauth/v1/app/registration":
		register(w, r)
	case "/callback/ws/endpoint":
		var app struct{ AppID, AppSecret string }
		if json.NewDecoder(r.Body).Decode(&app) != nil || app.AppID != FeishuAppID || app.AppSecret != FeishuSecret {
			reply(w, http.StatusOK, object{"code": 514, "msg": "auth failed"})
			return
		}
		reply(w, http.StatusOK, object{"code": 0, "data": object{"URL": "ws://" + r.Host + "/ws?service_id=7&ticket=secret-ticket", "ClientConfig": object{"PingInterval": 120}}})
	case "/ws":
		f.connect(w, r)
	case "/open-apis/auth/v3/tenant_access_token/internal":
		f.grantToken(w, r)
	default:
		f.serveAPI(w, r)
	}
}

func register(w http.ResponseWriter, r *http.Request) {
	if r.FormValue("action") == "begin" {
		reply(w, http.StatusOK, object{"device_code": "device", "verification_uri_complete": "http://" + r.Host + "/scan?user_code=ABCD", "interval": 1, "expire_in": 60})
		return
	}
	reply(w, http.StatusOK, object{"client_id": FeishuAppID, "client_secret": FeishuSecret, "user_info": object{"open_id": FeishuOwner, "tenant_brand": "feishu"}})
}

func (f *Feishu) connect(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer conn.CloseNow() //nolint:errcheck // it has ended
	f.mu.Lock()
	f.conn = conn
	for id := range f.unacknowledged {
		f.push(r.Context(), id)
	}
	f.mu.Unlock()
	for {
		_, data, err := conn.Read(r.Context())
		if err != nil {
			return
		}
		frame := larkframe.Unmarshal(data)
		f.mu.Lock()
		if frame.Get("type") == "ping" {
			_ = conn.Write(r.Context(), websocket.MessageBinary, larkframe.Frame{Headers: []larkframe.Header{{Key: "type", Value: "pong"}}}.Marshal()) // the next read fails too
		} else if string(frame.Payload) == `{"code":200}` {
			delete(f.unacknowledged, frame.Get("message_id"))
		}
		f.mu.Unlock()
	}
}

func (f *Feishu) token() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return fmt.Sprint("t-", f.tokens)
}

func (f *Feishu) grantToken(w http.ResponseWriter, r *http.Request) {
	var app struct {
		Secret string `json:"app_secret"`
	}
	if json.NewDecoder(r.Body).Decode(&app) != nil || app.Secret != FeishuSecret {
		reply(w, http.StatusOK, object{"code": 10014, "msg": "app secret invalid"})
		return
	}
	reply(w, http.StatusOK, object{"code": 0, "tenant_access_token": f.token(), "expire": 7200})
}

func (f *Feishu) serveAPI(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Header.Get("Authorization") != "Bearer "+f.token():
		reply(w, http.StatusBadRequest, object{"code": 99991663, "msg": "Invalid access token for authorization"})
	case r.URL.Path == "/open-apis/im/v1/images" && hasPicture(r, "image") && r.FormValue("image_type") == "message":
		reply(w, http.StatusOK, object{"code": 0, "data": object{"image_key": "img_1"}})
	case r.URL.Path == "/open-apis/im/v1/messages" && f.takeMessage(r):
		reply(w, http.StatusOK, object{"code": 0, "msg": "success"})
	default:
		reply(w, http.StatusBadRequest, object{"code": 230001, "msg": "invalid request"})
	}
}

func (f *Feishu) takeMessage(r *http.Request) bool {
	var m struct {
		To      string `json:"receive_id"`
		Content string `json:"content"` // JSON within JSON
	}
	type words struct{ Content string }
	var content struct {
		Text     string
		ImageKey string `json:"image_key"`
		Elements []struct {
			Text    words
			Actions []struct {
				Text  words
				Value struct{ Data string }
			}
		}
	}
	if json.NewDecoder(r.Body).Decode(&m) != nil || json.Unmarshal([]byte(m.Content), &content) != nil || len(m.To) < 3 ||
		r.FormValue("receive_id_type") != map[string]string{"ou_": "open_id", "oc_": "chat_id"}[m.To[:3]] {
		return false
	}
	sent := Sent{To: m.To, Text: content.Text, Picture: content.ImageKey == "img_1", Buttons: map[string]string{}}
	for _, element := range content.Elements {
		sent.Text += element.Text.Content
		for _, button := range element.Actions {
			sent.Buttons[button.Text.Content] = button.Value.Data
		}
	}
	f.add(sent)
	return true
}
