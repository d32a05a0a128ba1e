package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/retry"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	// ShutdownTime is how long a machine may take to go after it was told to.
	ShutdownTime  = time.Minute
	shutdownTries = 3
	// These are how long the bill waits for a slow chat.
	hurriedChat, unhurriedChat = 2 * time.Second, 30 * time.Second
)

// shutdown is a stop of the machine that has been decided on. Its methods take nil for none.
type shutdown struct {
	callOff context.CancelFunc
	atLimit bool
	// overdue is set once the chat has been told that the machine is still on, and givenUp if it is not tried again.
	overdue, givenUp atomic.Bool
}

func (s *shutdown) underWay() bool { return s != nil && !s.overdue.Load() }
func (s *shutdown) failed() bool   { return s != nil && s.givenUp.Load() }

// shutDown begins to stop the machine in that job's way, unless that has begun. why, if any, is told to the chat first.
func (g *guard) shutDown(ctx context.Context, j *job, why event.Body, chatTimeout time.Duration) {
	if g.stopping != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	stopping, events := &shutdown{callOff: cancel}, g.eventsOf(j)
	g.stopping = stopping
	var told <-chan struct{}
	if why != nil {
		told = g.announce(j, why)
	}
	off, instance, run := offSwitch{g.System, j.Power}, j.Instance, j.Origin.RunID
	g.background.Go(func() {
		if told != nil {
			select {
			case <-told:
			case <-time.After(chatTimeout):
			}
		}
		problem := retry.Policy{Tries: shutdownTries}.Do(ctx, func() error { return off.press(ctx) })
		if ctx.Err() != nil {
			return
		}
		stopping.overdue.Store(true)
		events.Tell(events.EmitTold(&event.Billing{Instance: instance, Reason: msg.StillBilling.With("instance", instance, "run", run, "detail", problem)}))
		// A market that does not answer now may do so later. A command that has failed will fail again.
		if off.Shutdown == "" {
			_ = retry.Policy{}.Do(ctx, func() error { return off.press(ctx) })
		}
		stopping.givenUp.Store(true)
	})
}

func (g *guard) callOffShutdown() {
	if g.stopping != nil {
		g.stopping.callOff()
		g.stopping = nil
	}
}

// offSwitch is a way to stop this machine.
type offSwitch struct {
	host.System
	protocol.Power
}

// press returns only if the machine is still on a while later, with the reason.
func (o offSwitch) press(ctx context.Context) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, ShutdownTime)
	defer cancel()
	err := o.ask(ctx)
	<-ctx.Done()
	return cmp.Or(err, errors.New("the machine is still on"))
}

func (o offSwitch) ask(ctx context.Context) error {
	if o.Shutdown != "" {
		return o.Shell(ctx, o.Shutdown)
	}
	recall := o.Recall
	key := o.ownKey(recall)
	if key == "" {
		return errors.New("the machine has no key of its own")
	}
	request, err := http.NewRequestWithContext(ctx, recall.Method, recall.URL, strings.NewReader(recall.Body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+key)
	request.Header.Set("Content-Type", "application/json")
	reply, err := cmp.Or(o.Transport, http.DefaultTransport).RoundTrip(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("the market answered HTTP %d", reply.StatusCode)
	}
	return nil
}

// ownKey finds the key that the market gave this machine, or returns "".
func (o offSwitch) ownKey(recall *provider.Call) string {
	key := o.Getenv(recall.KeyEnv)
	if key == "" && recall.KeyFile != "" {
		data, _ := os.ReadFile(filepath.Join(o.Home, recall.KeyFile)) // without the file there is no key in it
		key = strings.TrimSpace(string(data))
	}
	for _, path := range recall.EnvFiles {
		data, _ := os.ReadFile(filepath.Join(o.RootDir, path))
		key = cmp.Or(key, variableIn(string(data), recall.KeyEnv))
	}
	return key
}

// variableIn reads a plain value from a process's environment, or from a script that exports it.
func variableIn(listing, name string) string {
	for entry := range strings.FieldsFuncSeq(listing, func(r rune) bool { return r == 0 || r == '\n' }) {
		if value, ok := strings.CutPrefix(strings.TrimPrefix(entry, "export "), name+"="); ok {
			return strings.Trim(value, `"'`)
		}
	}
	return ""
}
