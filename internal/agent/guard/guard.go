package guard

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/eventlog"
	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// guard is the process that holds the guard's post.
type guard struct {
	host.System
	folder folder
	log    *slog.Logger
	state  *state
	// saved is the state as it is on the disk.
	saved []byte
	// key encrypts the secrets in the state.
	key     []byte
	secrets map[protocol.Folder]secrets

	standbyPulse pulse
	runners      map[protocol.Folder]*runnerWatch
	senses       senses
	// stopping is set from the decision to stop the machine.
	stopping *shutdown
	// background is the chat messages and the shutdown, which must not hold the heartbeat up.
	background sync.WaitGroup
}

// Serve is the guard's process, or the standby's if it is given the guard's key.
// It returns when there is nothing to look after. A signal does not end it.
func Serve(system host.System, root string, key []byte, log *slog.Logger) error {
	ctx, f := system.Life(), folderIn(root)
	if err := os.MkdirAll(f.inbox(), 0o700); err != nil {
		return err
	}
	lock := guardPost(f).lock()
	defer lock.Close()
	var onDuty bool
	if len(key) > 0 {
		onDuty = standBy(ctx, system, f, lock)
	} else {
		key, onDuty = protocol.NewKey(), protocol.TakeLock(ctx, lock)
	}
	if !onDuty {
		return nil
	}

	g := &guard{System: system, folder: f, log: log, key: key, secrets: map[protocol.Folder]secrets{}, runners: map[protocol.Folder]*runnerWatch{}}
	g.state = readState(f, system.Boot, system.Now())
	_ = protocol.Unseal(key, g.state.Secrets, &g.secrets) // after a boot the key is gone, and a woken runner supplies its secrets again
	// Save before touching the heartbeat: its old time is the only other record of how long the machine was off.
	g.save()
	guardPost(f).sign(system)
	g.senses = senses{sensor: system.NewSensor(), readAt: system.Now(), jobWorkedAt: system.Now()}
	if g.state.Idle.Since.IsZero() {
		g.state.Idle.restart(system.Now())
	}
	g.serve(ctx)
	return nil
}

func (g *guard) serve(ctx context.Context) {
	defer g.background.Wait()
	defer g.callOffShutdown()
	var checked time.Time
	for nudged := true; ctx.Err() == nil; nudged = g.sleep(ctx) {
		beats := guardPost(g.folder).beat(g.Now())
		due := time.Since(checked) >= tick
		if nudged || due {
			g.readInbox(ctx)
		}
		if !g.state.needsGuard() {
			g.save()
			g.Kill(standbyPost(g.folder).holder(g.System))
			return
		}
		if due {
			checked = time.Now()
			g.tendStandby(beats)
			g.tendRunners(beats)
		}
		g.serveQueue()
		g.decide(ctx)
	}
}

// sleep waits until there may be something to do, and reports whether another process has said so.
func (g *guard) sleep(ctx context.Context) (nudged bool) {
	now, pause := g.Now(), min(tick, g.state.senseEvery())
	for _, at := range g.state.appointments() {
		if at.After(now) {
			pause = min(pause, at.Sub(now))
		}
	}
	timer := time.NewTimer(pause)
	defer timer.Stop()
	select {
	case <-g.Nudged:
		return true
	case <-timer.C:
	case <-ctx.Done():
	}
	return false
}

// save writes the state if it has changed. On a full disk the guard goes on from memory.
func (g *guard) save() {
	data, err := json.Marshal(g.state)
	if err != nil || bytes.Equal(data, g.saved) || g.Life().Err() != nil {
		return
	}
	if atomicfile.Write(g.folder.state(), data) == nil {
		g.saved = data
	}
}

// keepSecrets reads a job's secrets with its key.
func (g *guard) keepSecrets(f protocol.Folder, key []byte) error {
	spec, err := f.ReadAnySpec()
	if err != nil {
		return err
	}
	if err := spec.Unseal(key); err != nil {
		return err
	}
	g.secrets[f] = secrets{Key: key, Channels: spec.Channels}
	maps.DeleteFunc(g.secrets, func(other protocol.Folder, _ secrets) bool { return other != f && g.state.job(other) == nil })
	g.state.Secrets = protocol.Seal(g.key, g.secrets)
	return nil
}

func (g *guard) eventsOf(j *job) *eventlog.Writer {
	return eventlog.New(g.System, j.Folder, &protocol.Spec{Origin: j.Origin, Lang: j.Lang, Channels: g.secrets[j.Folder].Channels}, g.log)
}

// announce records an event among a job's and tells its chat. The channel is closed once that is done.
func (g *guard) announce(j *job, body event.Body) <-chan struct{} {
	events, told := g.eventsOf(j), make(chan struct{})
	e := events.EmitTold(body)
	g.background.Go(func() {
		defer close(told)
		events.Tell(e)
	})
	return told
}

func (g *guard) warn(j *job, m *msg.Message) { g.announce(j, &event.Warning{Message: m}) }
