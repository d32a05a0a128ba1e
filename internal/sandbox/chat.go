package sandbox

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"sync"
)

// ChatSecret is the signing secret of the stand-in group.
const ChatSecret = "sandbox-secret"

// Chat is a stand-in Feishu group robot that demands a signature.
type Chat struct {
	// Received, if set, is told each message's text.
	Received func(text string)

	mu    sync.Mutex
	texts []string
}

func (c *Chat) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var message struct {
		Timestamp, Sign string
		Content         struct{ Text string }
	}
	if json.NewDecoder(r.Body).Decode(&message) != nil {
		_, _ = io.WriteString(w, `{"code":9499,"msg":"Bad Request"}`)
		return
	}
	mac := hmac.New(sha256.New, []byte(message.Timestamp+"\n"+ChatSecret))
	if message.Sign != base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
		_, _ = io.WriteString(w, `{"code":19021,"msg":"sign match fail"}`)
		return
	}
	c.mu.Lock()
	c.texts = append(c.texts, message.Content.Text)
	c.mu.Unlock()
	if c.Received != nil {
		c.Received(message.Content.Text)
	}
	_, _ = io.WriteString(w, `{"code":0,"msg":"success","data":{}}`)
}

// Texts returns the messages so far.
func (c *Chat) Texts() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.texts)
}
