package web

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// DefaultAddress is where the page listens unless told otherwise.
const DefaultAddress = "127.0.0.1:7647"

// Server is the page, being served.
type Server struct {
	Access

	http      *http.Server
	inventory *app.Inventory
	working   sync.WaitGroup
}

// Listen serves the page on a loopback address, or a bare port, until Close.
func Listen(ctx context.Context, address string, options Options) (*Server, error) {
	address, err := loopbackAddress(address)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, msg.ListenFailed.With("address", address, "detail", cmp.Or(errors.Unwrap(err), err))
	}
	access, err := grantAccess(options.StateDir, "http://"+listener.Addr().String())
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	handlers := &handlers{options, access.Token, options.Runs.Records(), options.Runs.Inventory(ctx)}
	s := &Server{Access: access, inventory: handlers.inventory, http: &http.Server{
		Handler: handlers.handler(), ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute,
	}}
	s.working.Go(func() { _ = s.http.Serve(listener) })        // until Close
	s.working.Go(func() { _, _ = handlers.records.Summary() }) // so that the first visitor does not wait for it
	return s, nil
}

// Close stops serving.
func (s *Server) Close() error {
	defer s.inventory.Close()
	defer s.working.Wait()
	return s.http.Close()
}

func loopbackAddress(address string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = "localhost", address
	}
	switch _, err := strconv.ParseUint(port, 10, 16); {
	case err != nil:
		return "", msg.ListenInvalid.With("address", address, "example", DefaultAddress)
	case !isLoopback(host):
		return "", msg.ListenNotLoopback.With("address", address, "port", port)
	case strings.EqualFold(host, "localhost"): // whatever the hosts file says
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port), nil
}
