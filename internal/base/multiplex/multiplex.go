// Package multiplex runs any number of commands at once over one stream, such as the input and output of an SSH session.
// Each command is an HTTP/2 request, which gives it flow control and cancellation of its own.
package multiplex

import (
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// argKey is the query parameter that holds a command's arguments.
	argKey = "arg"
	// failureKey is the trailer that holds a failed command's error, escaped as in a query.
	failureKey = "Failure"
)

// protocols has no encryption, because the stream has its own.
func protocols() *http.Protocols {
	var p http.Protocols
	p.SetUnencryptedHTTP2(true)
	return &p
}

// conn lets package http use a stream. It has no deadlines.
type conn struct {
	io.ReadWriter
	close func() error
}

func newConn(stream io.ReadWriter, closeStream func() error) conn {
	return conn{stream, sync.OnceValue(closeStream)}
}

func (c conn) Close() error                   { return c.close() }
func (conn) LocalAddr() net.Addr              { return &net.UnixAddr{} }
func (conn) RemoteAddr() net.Addr             { return &net.UnixAddr{} }
func (conn) SetDeadline(time.Time) error      { return nil }
func (conn) SetReadDeadline(time.Time) error  { return nil }
func (conn) SetWriteDeadline(time.Time) error { return nil }
