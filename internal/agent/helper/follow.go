package helper

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"math"
	"os"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/poll"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/joblog"
	"github.com/gpu-snipe/snipe/internal/model/event"
)

// reviveEvery is how often a follower checks that the machine has a guard.
const reviveEvery = 15 * time.Second

// follow streams updates in the order in which they happened. Each byte on standard input renews
// the controller's heartbeat: the connection alone stays open long after a laptop's lid has closed.
func (h helper) follow(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if !h.Peek {
		if err := h.revive(ctx); err != nil {
			return err
		}
		go func() {
			_, _ = io.Copy(h.presence(), h.stdin) // however it ends, the controller has gone
			cancel()
		}()
	}

	job := h.jobFolder()
	f := &follower{folder: job, log: job.Log(), growing: job.Path(protocol.JobLogFile), out: json.NewEncoder(h.stdout), at: h.From}
	pace, lastSent, revived := poll.NewPace(), time.Time{}, time.Now()
	for lastRead, lastSize := (time.Time{}), int64(0); ; {
		// Most polls find nothing, and cost only three stats.
		alive, before := true, f.at
		if size := f.size(); size != lastSize || time.Since(lastRead) >= h.rereadEvery() {
			lastRead, lastSize = time.Now(), size
			alive = h.Batch || h.hasRunner() // checked before reading, so that a dead runner's last events are not missed
			if err := f.catchUp(); err != nil {
				return err
			}
		}
		if !h.Peek && !h.Batch && time.Since(revived) >= reviveEvery {
			revived = time.Now()
			_ = h.revive(ctx) // all of the agent's processes may have been killed at once
		}
		switch {
		case !alive:
			return f.send(protocol.Update{Gone: true, CrashOutput: h.folder.CrashOutput()})
		case h.Peek:
			return f.send(protocol.Update{CrashOutput: h.folder.CrashOutput()})
		case time.Since(lastSent) >= min(cmp.Or(h.Beat, protocol.Beat), protocol.Beat):
			if err := f.send(protocol.Update{CrashOutput: h.folder.CrashOutput()}); err != nil {
				return err
			}
			lastSent = time.Now()
		}
		if f.at != before {
			pace = poll.NewPace()
		}
		if pace.WaitOr(ctx, h.Recorded) != nil {
			return nil // the controller hung up
		}
	}
}

// rereadEvery is how often files are read whose size seems unchanged. On a cluster's file system only opening one shows its true size.
func (h helper) rereadEvery() time.Duration {
	if h.Batch {
		return min(cmp.Or(h.Beat, time.Second), time.Second) / 2
	}
	return protocol.Beat
}

type follower struct {
	folder protocol.Folder
	log    joblog.Log
	// growing is the log's last file.
	growing string
	out     *json.Encoder
	at      protocol.Offsets
	// metrics are those that were last sent, and metricsDue is when more may be. It is monotonic.
	metrics    []byte
	metricsDue time.Time
}

func (f *follower) size() (total int64) {
	for _, path := range []string{f.growing, f.folder.Path(protocol.EventsFile), f.folder.Path(protocol.MetricsFile)} {
		if info, err := os.Stat(path); err == nil {
			total += info.Size()
		}
	}
	return total
}

func (f *follower) send(update protocol.Update) error {
	update.Next = f.at
	return f.out.Encode(update)
}

func (f *follower) catchUp() error {
	events, err := os.Open(f.folder.Path(protocol.EventsFile))
	if err != nil {
		return err
	}
	defer events.Close()

	// Measured before the events are read, so that no output overtakes an event that came before it.
	logEnd := f.log.End()
	if logEnd > f.at.Log {
		f.growing = f.log.Last()
	}
	for lines := bufio.NewReader(io.NewSectionReader(events, f.at.Events, math.MaxInt64-f.at.Events)); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil { // the end, or a line still being written
			return cmp.Or(f.sendLog(logEnd), f.sendMetrics(false))
		}
		var r protocol.Record
		whole := json.Unmarshal(line, &r) == nil // a full disk can leave half a line
		if err := f.sendLog(r.Log); err != nil {
			return err
		}
		if whole && endsJob(r.Event.Body) {
			if err := f.sendMetrics(true); err != nil {
				return err
			}
		}
		f.at.Events += int64(len(line))
		if whole {
			if err := f.send(protocol.Update{Event: &r.Event, Told: r.Told}); err != nil {
				return err
			}
		}
	}
}

func (f *follower) sendLog(upTo int64) error {
	if f.at.Log >= upTo {
		return nil
	}
	return f.log.Read(f.at.Log, upTo, func(offset int64, data []byte) error {
		f.at.Log = offset + int64(len(data))
		return f.send(protocol.Update{Log: data})
	})
}

func endsJob(body event.Body) bool {
	switch body.(type) {
	case *event.Saving, *event.Finished:
		return true
	}
	return false
}

// sendMetrics sends them if they have changed. Unless they are the last, they take only a little of a slow link.
func (f *follower) sendMetrics(last bool) error {
	const bytesPerSecond = 4 << 10
	if f.at.Log == protocol.NoLog || !last && time.Now().Before(f.metricsDue) {
		return nil
	}
	data, _ := os.ReadFile(f.folder.Path(protocol.MetricsFile)) // there may be none yet
	if bytes.Equal(data, f.metrics) || !json.Valid(data) {
		return nil
	}
	f.metrics, f.metricsDue = data, time.Now().Add(time.Duration(len(data))*time.Second/bytesPerSecond)
	return f.send(protocol.Update{Metrics: data})
}
