package helper

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"

	"github.com/gpu-snipe/snipe/internal/agent/filecopy"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/agent/webapp"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// answerPerson answers the calls that belong to no job.
func (h helper) answerPerson(ctx context.Context, v protocol.Verb) error {
	switch v {
	case protocol.VerbCopyIn:
		return h.reply(h.copyIn())
	case protocol.VerbCopyOut:
		return h.copyOut()
	case protocol.VerbDial:
		return h.dial(ctx)
	case protocol.VerbStartApp:
		return h.withApp(func(slot *webapp.Slot) any {
			server, err := slot.Start(ctx)
			if err != nil {
				return webapp.Reply{Problem: msg.From(err)}
			}
			return webapp.Reply{Server: server}
		})
	case protocol.VerbStopApp:
		return h.withApp(func(slot *webapp.Slot) any { return slot.Stop() })
	}
	return fmt.Errorf("unknown call %q", v)
}

func noProgress(_, _ int64) {}

// copyIn reads a [filecopy.Target] and then the stream.
func (h helper) copyIn() (transfer.Received, error) {
	var to filecopy.Target
	decoder := json.NewDecoder(h.stdin)
	if err := decoder.Decode(&to); err != nil {
		return transfer.Received{}, err
	}
	to.Path = protocol.Resolve(h.Home, h.Base, to.Path)
	return filecopy.Receive(io.MultiReader(decoder.Buffered(), h.stdin), to, noProgress)
}

func (h helper) copyOut() error {
	bundle, err := transfer.Results(protocol.Resolve(h.Home, h.Base, h.Path), transfer.Selection{Except: []string{h.Root}})
	if err != nil {
		return err
	}
	return filecopy.Send(h.stdout, bundle, noProgress)
}

func (h helper) withApp(use func(*webapp.Slot) any) error {
	var request webapp.Request
	if err := json.NewDecoder(h.stdin).Decode(&request); err != nil {
		return err
	}
	slot, err := webapp.Open(h.System, h.Root, request)
	if err != nil {
		return err
	}
	defer slot.Close()
	return h.reply(use(slot), nil)
}

// takeTunnelCalls ends its calls with the connection, since one may be waiting for a server that has nothing to say.
func (h helper) takeTunnelCalls(ctx context.Context) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	h.stdin = endingReader{h.stdin, hangUp}
	return h.takeCalls(ctx)
}

// endingReader calls ended when its reader has no more to give.
type endingReader struct {
	io.Reader
	ended func()
}

func (r endingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil {
		r.ended()
	}
	return n, err
}

func (h helper) dial(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", h.Address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	go func() {
		if _, err := io.Copy(conn, h.stdin); err != nil {
			_ = conn.Close()
		}
		_ = conn.(*net.TCPConn).CloseWrite() //nolint:forcetypeassert // it was dialled over TCP
	}()
	_, _ = io.Copy(h.stdout, conn) // either side may hang up at any time
	return nil
}
