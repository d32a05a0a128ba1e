package multiplex

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
)

// Client runs commands at the other end of a stream, where [Serve] answers. It is safe for concurrent use.
type Client struct {
	http   *http.ClientConn
	stream conn
}

// Failure is the error of a command that ran. Any other error is the stream's.
type Failure string

func (f Failure) Error() string { return string(f) }

// NewClient returns a client that owns the stream.
func NewClient(ctx context.Context, stream io.ReadWriteCloser) (*Client, error) {
	c := &Client{stream: newConn(stream, stream.Close)}
	transport := &http.Transport{
		Protocols: protocols(), DisableCompression: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) { return c.stream, nil },
	}
	var err error
	c.http, err = transport.NewClientConn(ctx, "http", "stream:0")
	return c, err
}

// Run runs a command. stdin may be nil. If the context ends first, the command's input and output break.
func (c *Client) Run(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://stream/?"+url.Values{argKey: args}.Encode(), closable(stdin))
	if err != nil {
		return err
	}
	response, err := c.http.RoundTrip(request)
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	defer response.Body.Close()
	// The transport watches the context only until the input has been sent.
	context.AfterFunc(ctx, func() { _ = response.Body.Close() })
	if _, err := io.Copy(stdout, response.Body); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	failure, err := url.QueryUnescape(response.Trailer.Get(failureKey))
	if failure != "" {
		return Failure(failure)
	}
	return err
}

// closable returns input that the transport can abandon in the middle of a read.
func closable(stdin io.Reader) io.ReadCloser {
	if stdin == nil {
		return http.NoBody
	}
	r, w := io.Pipe()
	go func() {
		_, err := io.Copy(w, stdin)
		w.CloseWithError(err)
	}()
	return r
}

// Close closes the stream, which ends every command on it.
func (c *Client) Close() error {
	err := c.stream.Close()
	_ = c.http.Close() // it can only repeat the stream's error
	return err
}
