package guard

import (
	"context"
	"encoding/json"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
)

const (
	// tick is how often guard and standby show that they are alive, and check on the others.
	tick = 5 * time.Second
	// frozenAfter is how long a process may go without a heartbeat before it is killed and replaced.
	frozenAfter = 30 * time.Second
	logFile     = "guard.log"
)

// post is the guard's place, or the standby's.
type post string

func guardPost(f folder) post   { return post(f.path("guard")) }
func standbyPost(f folder) post { return post(f.path("standby")) }

// holder is the content of a post's file.
type holder struct {
	Boot    string       `json:"boot"`
	Process host.Process `json:"process"`
}

func (p post) lock() *flock.Flock { return flock.New(string(p) + ".lock") }
func (p post) held() bool         { return protocol.Locked(string(p) + ".lock") }

// sign writes this process's id into the post's file. It overwrites the file in place, which works on a full disk.
// If even that fails, the process cannot be nudged, nor killed when it freezes.
func (p post) sign(system host.System) {
	data, _ := json.Marshal(holder{system.Boot, system.Process})
	_ = os.WriteFile(string(p), data, 0o600)
	p.beat(system.Now())
}

// beat reports whether heartbeats can be written here at all.
func (p post) beat(now time.Time) bool { return protocol.Touch(string(p), now) == nil }

func (p post) lastBeat() time.Time { return modified(string(p)) }

// holder returns no process if nobody has signed in this boot.
func (p post) holder(system host.System) host.Process {
	var h holder
	if protocol.ReadJSON(string(p), &h) != nil || h.Boot != system.Boot {
		return host.Process{}
	}
	return h.Process
}

func modified(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// pulse follows another process's heartbeat. It goes by the watcher's own checks and monotonic clock,
// so that neither a clock that jumps nor a pause of the whole machine makes a process look frozen.
type pulse struct {
	beat, seenAt time.Time
	misses       int
}

// check reports whether the heartbeat has moved, or else whether it has stood still for too long.
func (p *pulse) check(beat time.Time) (moved, frozen bool) {
	if !beat.Equal(p.beat) || p.seenAt.IsZero() {
		moved = !p.seenAt.IsZero()
		*p = pulse{beat: beat, seenAt: time.Now()}
		return moved, false
	}
	p.misses++
	return false, p.misses >= int(frozenAfter/tick) && time.Since(p.seenAt) >= frozenAfter
}

// standBy waits until the guard has died or frozen, and reports whether this process has then got its lock.
func standBy(ctx context.Context, system host.System, f folder, guardLock *flock.Flock) bool {
	own, guard := standbyPost(f), guardPost(f)
	lock := own.lock()
	defer lock.Close()
	if !protocol.TakeLock(ctx, lock) {
		return false
	}
	own.sign(system)
	var heart pulse
	for clock.Sleep(ctx, tick) == nil {
		writable := own.beat(system.Now())
		moved, frozen := heart.check(guard.lastBeat())
		if frozen && writable {
			system.Kill(guard.holder(system))
		}
		if !moved && protocol.TakeLock(ctx, guardLock) {
			return true
		}
	}
	return false
}

// tendStandby sees to it that a standby runs.
func (g *guard) tendStandby(mayJudge bool) {
	standby := standbyPost(g.folder)
	moved, frozen := g.standbyPulse.check(standby.lastBeat())
	switch {
	case moved:
	case frozen && mayJudge:
		g.Kill(standby.holder(g.System))
		g.standbyPulse = pulse{}
	case !standby.held():
		g.startStandby()
	}
}

func (g *guard) startStandby() {
	g.standbyPulse = pulse{}
	if err := launch(g.System, g.folder, g.key); err != nil {
		g.log.Error("cannot start a standby", "error", err)
	}
}

// launch starts a guard, or with a key its standby.
func launch(system host.System, f folder, key []byte) error {
	log, err := os.OpenFile(f.path(logFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	_, err = system.Detach(host.Launch{Program: system.Self, Call: protocol.Call{Verb: protocol.VerbGuard, Root: f.root()}, Key: key, Log: log})
	return err
}
