package tunnel

import (
	"context"
	"net"
	"regexp"
	"strconv"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// Forward is a port of this computer's loopback address, and where it leads as the machine sees it.
type Forward struct {
	Port    int
	Address string
}

// forwardSyntax is that of ssh -L, without the addresses that other computers can reach. The host and its port may be left out.
var forwardSyntax = regexp.MustCompile(`^(?:(?:localhost|127\.0\.0\.1):)?(\d+)(?::(\[[^\]]+\]|[^:]+):(\d+))?$`)

// ParseForward reads PORT or PORT:HOST:PORT.
func ParseForward(text string) (Forward, error) {
	parts := forwardSyntax.FindStringSubmatch(text)
	if parts == nil {
		return Forward{}, msg.BadForward.With("value", text)
	}
	local, host, far := parts[1], parts[2], parts[3]
	if host == "" {
		host, far = "localhost", local
	}
	port, localOK := ParsePort(local)
	if _, farOK := ParsePort(far); !localOK || !farOK {
		return Forward{}, msg.BadForward.With("value", text)
	}
	return Forward{port, host + ":" + far}, nil
}

// ParsePort reads a port's number.
func ParsePort(text string) (port int, ok bool) {
	number, err := strconv.ParseUint(text, 10, 16)
	return int(number), err == nil && number > 0
}

// Listen opens a port that only this computer can reach. Port 0 is any that is free.
func Listen(ctx context.Context, port int) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, msg.PortUnusable.With("port", port, "detail", err)
	}
	return listener, nil
}
