package multiplex

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
)

// Handler runs one command. It must not use stdout once it has returned.
type Handler func(args []string, stdin io.Reader, stdout io.Writer) error

// window is how much of one command's input may be on its way. It is as large as OpenSSH's.
const window = 2 << 20

// Serve answers a [Client] until the stream or the context ends, and then waits for the commands that have begun.
// A command that has lost its client learns so only from its input and output, and may finish what it is doing.
func Serve(ctx context.Context, in io.Reader, out io.Writer, handle Handler) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	var running sync.RWMutex
	server := &http.Server{ //nolint:gosec // it needs no timeouts: its one client has logged in
		Protocols: protocols(),
		// A command that reads no input must leave room for the others'.
		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: window, MaxReceiveBufferPerConnection: 2*window - 1},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			running.RLock()
			defer running.RUnlock()
			answer(w, r, handle)
		}),
	}
	stream := newConn(struct {
		io.Reader
		io.Writer
	}{in, out}, func() error {
		hangUp()
		return nil
	})
	listener := oneConn{make(chan net.Conn, 1), ctx.Done()}
	listener.waiting <- stream
	_ = server.Serve(listener) // it only ever reports that the listener has closed
	running.Lock()
}

func answer(w http.ResponseWriter, r *http.Request, handle Handler) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Trailer", failureKey)
	if err := recovering(func() error { return handle(r.URL.Query()[argKey], r.Body, flushing{w}) }); err != nil {
		w.Header().Set(failureKey, url.QueryEscape(fmt.Sprintf("%.500s", err)))
	}
}

// recovering makes a panic the command's failure. As a broken stream, it would be repeated without end.
func recovering(command func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
		}
	}()
	return command()
}

// flushing sends each write at once.
type flushing struct{ w http.ResponseWriter }

func (f flushing) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(f.w).Flush()
}

// oneConn is a listener with a single connection.
type oneConn struct {
	waiting chan net.Conn
	closed  <-chan struct{}
}

func (l oneConn) Accept() (net.Conn, error) {
	select {
	case c := <-l.waiting:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (oneConn) Close() error   { return nil }
func (oneConn) Addr() net.Addr { return &net.UnixAddr{} }
