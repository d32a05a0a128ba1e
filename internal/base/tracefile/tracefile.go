// Package tracefile records the exchanges with markets for a bug report, one JSON object a line, without their secrets.
package tracefile

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/redact"
)

const (
	// version is on every line, since a file is added to.
	version = 1
	// longestBody is how much of a request or a reply is kept.
	longestBody = 1 << 20
)

// File is safe for concurrent use.
type File struct {
	mu   sync.Mutex
	file *os.File
	err  error
}

// Open adds to the file at path, which is private if it is new.
func Open(path string) (*File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	return &File{file: file}, nil
}

// Close also returns the first failure to write.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.file.Close(); f.err == nil {
		f.err = err
	}
	return f.err
}

// exchange is a line of the file. Of the headers it has only those of the reply that are known to be harmless.
type exchange struct {
	Version int               `json:"version"`
	Time    time.Time         `json:"time"`
	Account string            `json:"account"`
	Method  string            `json:"method,omitempty"`
	URL     string            `json:"url,omitempty"`
	Request any               `json:"request,omitempty"`
	Status  int               `json:"status,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Reply   any               `json:"reply,omitempty"`
	Error   string            `json:"error,omitempty"`
	Seconds float64           `json:"seconds"`
}

var harmlessHeaders = []string{"Content-Type", "Date", "Retry-After", "RateLimit", "RateLimit-Policy"}

// Account records one account's exchanges. It is an [http.RoundTripper].
type Account struct {
	File    *File
	Name    string
	Secrets []string
	Next    http.RoundTripper
}

// Record notes an exchange that began then, and did not go through HTTP.
func (a Account) Record(began time.Time, request, reply []byte, err error) {
	a.write(exchange{Time: began, Request: a.body(request), Reply: a.body(reply)}, err)
}

// RoundTrip implements [http.RoundTripper].
func (a Account) RoundTrip(request *http.Request) (*http.Response, error) {
	e := exchange{Time: time.Now(), Method: request.Method, URL: redact.Text(request.URL.Redacted(), a.Secrets...)}
	if request.GetBody != nil {
		if body, err := request.GetBody(); err == nil && body != nil {
			sent, _ := io.ReadAll(io.LimitReader(body, longestBody)) // cannot fail: the body is in memory
			e.Request = a.body(sent)
		}
	}
	reply, err := a.Next.RoundTrip(request)
	if err != nil {
		a.write(e, err)
		return nil, err
	}
	e.Status, e.Headers = reply.StatusCode, map[string]string{}
	for _, name := range harmlessHeaders {
		if value := reply.Header.Get(name); value != "" {
			e.Headers[name] = value
		}
	}
	start, err := io.ReadAll(io.LimitReader(reply.Body, longestBody))
	e.Reply = a.body(start)
	a.write(e, err)
	if err != nil {
		_ = reply.Body.Close() // err is the one to report
		return nil, err
	}
	reply.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), reply.Body), reply.Body}
	return reply, nil
}

// body returns JSON as it is, and anything else as a string.
func (a Account) body(data []byte) any {
	switch clean := redact.Text(string(data[:min(len(data), longestBody)]), a.Secrets...); {
	case clean == "":
		return nil
	case json.Valid([]byte(clean)):
		return json.RawMessage(clean)
	default:
		return clean
	}
}

func (a Account) write(e exchange, failure error) {
	e.Version, e.Account, e.Seconds = version, a.Name, time.Since(e.Time).Round(time.Millisecond).Seconds()
	if failure != nil {
		e.Error = redact.Text(failure.Error(), a.Secrets...)
	}
	a.File.mu.Lock()
	defer a.File.mu.Unlock()
	encoder := json.NewEncoder(a.File.file)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(e); a.File.err == nil {
		a.File.err = err
	}
}
