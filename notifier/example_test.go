package notifier_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"

	"github.com/gpu-snipe/snipe/notifier"
)

// A chat service is told by its URL. Any other address gets the message as JSON.
func Example() {
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Println(string(body))
	}))
	defer receiver.Close()

	channel, err := notifier.New(notifier.Config{URL: receiver.URL})
	if err == nil {
		err = channel.Send(context.Background(), notifier.Message{ID: "run-1", Text: "The GPU is yours", Priority: notifier.High})
	}
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// {"version":1,"id":"run-1","text":"The GPU is yours","priority":"high"}
}
