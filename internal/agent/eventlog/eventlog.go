// Package eventlog records what happens to an attempt, for the controller to read, and tells the chat when no controller is there.
package eventlog

import (
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/poll"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// chatTimeout is all that a dead webhook can hold the caller up.
const chatTimeout = 30 * time.Second

// Writer appends to one attempt's events. It is safe for concurrent use, also beside another process's.
type Writer struct {
	system host.System
	folder protocol.Folder
	spec   *protocol.Spec
	log    *slog.Logger
	mute   atomic.Bool
}

// New returns a writer. It reads the origin, the channels and the language from spec each time that it needs them.
func New(system host.System, folder protocol.Folder, spec *protocol.Spec, log *slog.Logger) *Writer {
	return &Writer{system: system, folder: folder, spec: spec, log: log}
}

// Stamp makes an event of this attempt, and does not record it.
func (w *Writer) Stamp(body event.Body) event.Event {
	return event.Event{Time: w.system.Now(), Run: w.spec.Origin.RunID, Attempt: w.spec.Origin.Attempt, Body: body}
}

// Emit records an event.
func (w *Writer) Emit(body event.Body) event.Event {
	e := w.Stamp(body)
	w.Write(protocol.Record{Event: e})
	return e
}

// EmitTold records an event of which the caller tells the chat, so that the controller does not.
func (w *Writer) EmitTold(body event.Body) event.Event {
	e := w.Stamp(body)
	w.Write(protocol.Record{Event: e, Told: true})
	return e
}

// Notice records a step that is worth a line.
func (w *Writer) Notice(m *msg.Message) { w.Emit(&event.Notice{Message: m}) }

// Warn records trouble that does not end the run.
func (w *Writer) Warn(m *msg.Message) { w.Emit(&event.Warning{Message: m}) }

// Write appends a record.
func (w *Writer) Write(r protocol.Record) {
	if w.system.Life().Err() != nil {
		return
	}
	r.Log = w.folder.Log().End()
	line, err := json.Marshal(r)
	if err == nil {
		err = w.append(append(line, '\n'))
	}
	if err != nil {
		w.mute.Store(true)
		w.log.Error("cannot record an event", "type", r.Event.Body.Type(), "error", err)
	}
	poll.Nudge(w.system.Recorded)
}

// append uses one write, so that two writers' lines do not mix. It draws on the reserve if the job has filled the disk.
func (w *Writer) append(line []byte) error {
	file, err := os.OpenFile(w.folder.Path(protocol.EventsFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	n, err := file.Write(line)
	if err != nil && protocol.DrawOn(w.folder.Reserve()) {
		_, err = file.Write(line[n:])
	}
	return errors.Join(err, file.Close())
}

// Mute reports whether an event could not be recorded. The controller may then never learn of the job's end.
func (w *Writer) Mute() bool { return w.mute.Load() }

// Tell sends an event to the chat, and reports whether every channel got it.
func (w *Writer) Tell(e event.Event, notes ...*msg.Message) bool { return w.Show(e, nil, notes...) }

// Show is [Writer.Tell] with a picture, which may be nil.
func (w *Writer) Show(e event.Event, picture []byte, notes ...*msg.Message) bool {
	if w.system.Life().Err() != nil {
		return false
	}
	var failed atomic.Bool
	sender := chat.Open(w.spec.Channels, chat.Options{
		Label: w.spec.Origin.Name, Lang: w.spec.Lang, Transport: w.system.Transport, Now: w.system.Now,
		Failed: func(m *msg.Message) {
			failed.Store(true)
			w.Write(protocol.Record{Event: event.Event{Time: w.system.Now(), Run: e.Run, Attempt: e.Attempt, Body: &event.Warning{Message: m}}})
		},
	})
	sender.Show(e, picture, notes...)
	sender.Close(chatTimeout)
	return !failed.Load()
}
