package notifier

import (
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// The bots of Telegram and Feishu are tested with their listeners, against package chatbots.
func TestAPictureFollowsItsTextWhereTheServiceTakesOne(t *testing.T) {
	picture := []byte("not really a PNG")
	for kind, want := range map[string][]string{
		"wecom":   {`"msgtype":"image"`, base64.StdEncoding.EncodeToString(picture), fmt.Sprintf("%x", md5.Sum(picture))},
		"discord": {`name="files[0]"; filename="plot.png"`, string(picture)},
		"slack":   nil,
	} {
		t.Run(kind, func(t *testing.T) {
			bodies := make(chan string, 10)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				bodies <- string(body)
				if len(bodies) > 1 { // a picture that is refused must not have its text sent again
					w.WriteHeader(http.StatusServiceUnavailable)
				}
				fmt.Fprint(w, map[string]string{"wecom": `{"errcode":0}`, "discord": `{"id":"1"}`, "slack": "ok"}[kind])
			}))
			defer server.Close()
			channel, err := New(Config{Kind: kind, URL: server.URL + "/hook?key=k"})
			if err == nil {
				err = channel.Send(t.Context(), Message{Text: "step 3", Picture: picture})
			}
			if err != nil || len(bodies) != 1+min(len(want), 1) || !strings.Contains(<-bodies, "step 3") {
				t.Fatalf("%d requests are left, %v", len(bodies), err)
			}
			close(bodies)
			body := <-bodies
			for _, part := range want {
				if !strings.Contains(body, part) {
					t.Errorf("%q lacks %q", body, part)
				}
			}
		})
	}
}
