package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/gpu-snipe/snipe/internal/agent/filecopy"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/agent/webapp"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
)

// These calls belong to no job.

// CopyIn copies a bundle to the machine. The target's path is relative to base.
func (c Client) CopyIn(ctx context.Context, bundle *transfer.Bundle, base string, to filecopy.Target, progress func(done, total int64)) (got transfer.Received, err error) {
	target, _ := json.Marshal(to) // plain fields only
	r, w := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		err := filecopy.Send(w, bundle, progress)
		packed <- err
		w.CloseWithError(err)
	}()
	err = c.run(ctx, protocol.Call{Verb: protocol.VerbCopyIn, Base: base}, io.MultiReader(bytes.NewReader(target), r), &got)
	_ = r.Close()
	if packErr := <-packed; packErr != nil && !errors.Is(packErr, io.ErrClosedPipe) {
		return got, packErr
	}
	return got, err
}

// CopyOut copies a file or a folder from the machine. Its path is relative to base.
func (c Client) CopyOut(ctx context.Context, base, path string, to filecopy.Target, progress func(done, total int64)) (got transfer.Received, err error) {
	to.Confined = true
	err = c.stream(ctx, protocol.Call{Verb: protocol.VerbCopyOut, Base: base, Path: path}, nil, func(r io.Reader) error {
		got, err = filecopy.Receive(r, to, progress)
		return err
	})
	return got, err
}

// Dial joins in and out to a TCP connection that the machine makes, until the far end closes it.
func (c Client) Dial(ctx context.Context, address string, in io.Reader, out io.Writer) error {
	return c.Link.Call(ctx, c.address(protocol.Call{Verb: protocol.VerbDial, Address: address}), in, out)
}

// StartApp returns a server once it answers, which may take minutes. It starts one unless one runs.
func (c Client) StartApp(ctx context.Context, request webapp.Request) (webapp.Server, error) {
	body, _ := json.Marshal(request) // plain fields only
	var reply webapp.Reply
	if err := c.run(ctx, protocol.Call{Verb: protocol.VerbStartApp}, bytes.NewReader(body), &reply); err != nil || reply.Problem == nil {
		return reply.Server, err
	}
	return reply.Server, reply.Problem
}

// StopApp ends a server, and reports whether there was one.
func (c Client) StopApp(ctx context.Context, request webapp.Request) (stopped bool, err error) {
	err = c.post(ctx, protocol.VerbStopApp, request, &stopped)
	return stopped, err
}
