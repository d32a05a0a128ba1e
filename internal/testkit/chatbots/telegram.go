package chatbots

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// TelegramToken is that of the one bot.
const TelegramToken = "123456:stand-in-bot-token"

// Telegram is the Bot API. It delivers an update again until a later poll confirms it, keeps updates while nobody polls, and serves one poller at a time.
type Telegram struct {
	Outbox

	mu      sync.Mutex
	last    int
	pending []object
	// poller is told whether it has been displaced, or else that there is an update.
	poller chan bool
}

// TelegramMessage is what a person writes.
type TelegramMessage struct {
	From int
	Text string
	// Group, unless it is 0, is where it is written. Age is how long ago that was.
	Group int
	Age   time.Duration
}

// Write delivers a message.
func (t *Telegram) Write(m TelegramMessage) {
	chat := object{"id": m.From, "type": "private"}
	if m.Group != 0 {
		chat = object{"id": m.Group, "type": "supergroup"}
	}
	t.deliver(func(id int) object {
		return object{"message": object{"message_id": id, "date": time.Now().Add(-m.Age).Unix(), "text": m.Text, "from": object{"id": m.From}, "chat": chat}}
	})
}

// Press delivers the press of a button with that data.
func (t *Telegram) Press(from int, data string) {
	t.deliver(func(id int) object {
		return object{"callback_query": object{"id": fmt.Sprint("press", id), "from": object{"id": from}, "data": data, "message": object{"chat": object{"id": from, "type": "private"}}}}
	})
}

// Redeliver delivers the last message, which was m, once more.
func (t *Telegram) Redeliver(m TelegramMessage) {
	t.deliver(func(id int) object {
		return object{"message": object{"message_id": id - 1, "date": time.Now().Unix(), "text": m.Text, "from": object{"id": m.From}, "chat": object{"id": m.From, "type": "private"}}}
	})
}

// Displace does what another program's poll does.
func (t *Telegram) Displace() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.wake(true)
}

func (t *Telegram) deliver(content func(id int) object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last++
	update := content(t.last)
	update["update_id"] = t.last
	t.pending = append(t.pending, update)
	t.wake(false)
}

func (t *Telegram) wake(displaced bool) {
	if t.poller != nil {
		t.poller <- displaced
		t.poller = nil
	}
}

func refuse(w http.ResponseWriter, status int, why string) {
	reply(w, status, object{"ok": false, "error_code": status, "description": why})
}

func (t *Telegram) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch method, known := strings.CutPrefix(r.URL.Path, "/bot"+TelegramToken+"/"); {
	case !known:
		refuse(w, http.StatusUnauthorized, "Unauthorized")
	case method == "getUpdates":
		t.poll(w, r)
	case method == "sendMessage":
		t.sendMessage(w, r)
	case method == "sendPhoto" && hasPicture(r, "photo"):
		t.add(Sent{To: r.FormValue("chat_id"), Picture: true})
		reply(w, http.StatusOK, object{"ok": true})
	case method == "answerCallbackQuery":
		reply(w, http.StatusOK, object{"ok": true, "result": true})
	default:
		refuse(w, http.StatusBadRequest, "Bad Request")
	}
}

func (t *Telegram) poll(w http.ResponseWriter, r *http.Request) {
	var request struct{ Offset, Timeout int }
	_ = json.NewDecoder(r.Body).Decode(&request) // both may be left out
	woken := make(chan bool, 1)
	t.mu.Lock()
	t.wake(true)
	t.pending = slices.DeleteFunc(t.pending, func(update object) bool { id, _ := update["update_id"].(int); return id < request.Offset })
	if t.poller = woken; len(t.pending) > 0 {
		t.wake(false)
	}
	t.mu.Unlock()
	select {
	case displaced := <-woken:
		if displaced {
			refuse(w, http.StatusConflict, "Conflict: terminated by other getUpdates request")
			return
		}
	case <-time.After(time.Duration(request.Timeout) * time.Second):
	case <-r.Context().Done():
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	reply(w, http.StatusOK, object{"ok": true, "result": append([]object{}, t.pending...)})
}

func (t *Telegram) sendMessage(w http.ResponseWriter, r *http.Request) {
	const longestText, longestData = 4096, 64
	var m struct {
		Chat     json.Number `json:"chat_id"`
		Text     string      `json:"text"`
		Keyboard struct {
			Rows [][]struct {
				Text string `json:"text"`
				Data string `json:"callback_data"`
			} `json:"inline_keyboard"`
		} `json:"reply_markup"`
	}
	if json.NewDecoder(r.Body).Decode(&m) != nil || m.Text == "" || len([]rune(m.Text)) > longestText {
		refuse(w, http.StatusBadRequest, "Bad Request: message text is empty or too long")
		return
	}
	sent := Sent{To: m.Chat.String(), Text: m.Text, Buttons: map[string]string{}}
	for _, button := range slices.Concat(m.Keyboard.Rows...) {
		if sent.Buttons[button.Text] = button.Data; len(button.Data) > longestData {
			refuse(w, http.StatusBadRequest, "Bad Request: BUTTON_DATA_INVALID")
			return
		}
	}
	t.add(sent)
	reply(w, http.StatusOK, object{"ok": true})
}
