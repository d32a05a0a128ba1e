package simulated

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/helper"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/base/clock"
)

// Connect logs in, as SSH would.
func (m *Machines) Connect(ctx context.Context, target remote.Target, _ func(sent, total int64)) (agent.Link, error) {
	m.mu.Lock()
	boots := slices.Collect(maps.Values(m.boots))
	m.mu.Unlock()
	for _, b := range boots {
		if b.port == target.Port && time.Now().After(b.sshFrom) && !m.Cut.Load() && b.accepts(target) {
			return link{m, b}, pin(target)
		}
	}
	if m.BlackHole.Load() {
		_ = clock.Sleep(ctx, 20*time.Second)
	}
	return nil, errors.New("connection refused")
}

// pin has the machines' one host key remembered at the first contact.
func pin(target remote.Target) error {
	if target.HostKey != "" || target.Pin == nil {
		return nil
	}
	return target.Pin("ssh-ed25519 simulated")
}

func (b *boot) accepts(target remote.Target) bool {
	if b.admits != nil {
		return target.Key != nil && b.admits(remote.PublicKey(target.Key.PublicKey()))
	}
	return string(target.Password) == Password+strconv.Itoa(b.port)
}

type link struct {
	*Machines
	*boot
}

func (l link) Close() error { return nil }

func (l link) Call(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	caller := ctx
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	defer context.AfterFunc(l.power, hangUp)()
	go func() {
		for !l.Cut.Load() && clock.Sleep(ctx, time.Second) == nil {
			continue
		}
		hangUp()
	}()
	err := ErrHungUp
	if !l.Cut.Load() && l.power.Err() == nil {
		err = errOr(ctx, helper.Main(ctx, l.system, args, stdin, untilDone{ctx, stdout}, io.Discard))
	}
	if errors.Is(err, ErrHungUp) && l.BlackHole.Load() {
		<-caller.Done()
	}
	return err
}

// untilDone keeps a helper that has lost its power from having a last word.
type untilDone struct {
	context.Context
	io.Writer
}

func (w untilDone) Write(p []byte) (int, error) {
	if w.Err() != nil {
		return 0, io.ErrClosedPipe
	}
	return w.Writer.Write(p)
}

// ErrHungUp is a broken connection.
var ErrHungUp = errors.New("connection reset")

// errOr maps a broken connection to the link's error, and the agent's own failure to a permanent one.
func errOr(connection context.Context, err error) error {
	if connection.Err() != nil || errors.Is(err, io.ErrClosedPipe) {
		return ErrHungUp
	} else if err != nil {
		return &agent.CallError{Detail: err.Error()}
	}
	return nil
}
