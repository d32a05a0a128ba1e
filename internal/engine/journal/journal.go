// Package journal joins a run's records to its events: it saves both in one transaction, and then shows the events and tells the chat.
package journal

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// Journal is how one process writes a run down and tells of it. Unless a method says otherwise, it saves the run's state,
// and may be called only by the goroutine that changes that state.
type Journal struct {
	run    *model.State
	ledger *ledger.Ledger
	now    clock.Clock
	show   func(event.Event)
	chat   *chat.Sender

	recording   atomic.Bool
	ledgerAlarm sync.Once
	fault       error
}

// New returns a journal that only shows events, until [Journal.Record] and [Journal.TellTo] are called.
func New(run *model.State, book *ledger.Ledger, now clock.Clock, show func(event.Event)) *Journal {
	return &Journal{run: run, ledger: book, now: now, show: show, chat: chat.Open(nil, chat.Options{})}
}

// Record has the journal write to the ledger from now on.
func (j *Journal) Record() { j.recording.Store(true) }

// Recording reports whether [Journal.Record] has been called.
func (j *Journal) Recording() bool { return j.recording.Load() }

// TellTo gives the journal its chat.
func (j *Journal) TellTo(sender *chat.Sender) { j.chat = sender }

// Close gives the chat's last messages that long to leave.
func (j *Journal) Close(timeout time.Duration) { j.chat.Close(timeout) }

// Now is the wall clock.
func (j *Journal) Now() time.Time { return j.now() }

// Stamp makes an event of the run's, and does nothing with it.
func (j *Journal) Stamp(body event.Body) event.Event {
	e := event.Event{Time: j.now(), Run: j.run.ID, Body: body}
	if j.run.Live() != nil {
		e.Attempt = j.run.Attempt().Number
	}
	return e
}

// Show shows events, and neither saves nor tells. Any goroutine may call it.
func (j *Journal) Show(events ...event.Event) {
	for _, e := range events {
		j.show(e)
	}
}

// Tell tells the chat of an event, and neither saves nor shows it.
func (j *Journal) Tell(e event.Event, notes ...*msg.Message) { j.chat.Tell(e, notes...) }

// Emit saves the run's state together with the events, and then shows them and tells the chat.
func (j *Journal) Emit(bodies ...event.Body) {
	events := make([]event.Event, len(bodies))
	for i, body := range bodies {
		events[i] = j.Stamp(body)
	}
	j.Commit(events...)
	for _, e := range events {
		j.chat.Tell(e)
	}
}

// Commit is [Journal.Emit] without the chat. A failed write does not stop the run: a full disk is no reason to leave a machine billing.
func (j *Journal) Commit(events ...event.Event) {
	if j.Recording() {
		j.CheckWrite(j.ledger.Save(j.run, events...))
	}
	j.Show(events...)
}

// Save is for what must be on disk before the next step may be taken.
func (j *Journal) Save() error {
	if err := j.ledger.Save(j.run); err != nil {
		return ledger.WriteFailure(err)
	}
	return nil
}

// CheckWrite warns of the first write that has failed, in the chat too if a newer snipe is the cause. Any goroutine may call it.
func (j *Journal) CheckWrite(err error) {
	if err == nil {
		return
	}
	j.ledgerAlarm.Do(func() {
		alarm := event.Event{Time: j.now(), Run: j.run.ID, Body: &event.Warning{Message: ledger.WriteFailure(err)}}
		j.Show(alarm)
		j.Tell(alarm)
	})
}

// Notice emits a notice.
func (j *Journal) Notice(m *msg.Message) { j.Emit(&event.Notice{Message: m}) }

// Warn emits a warning.
func (j *Journal) Warn(m *msg.Message) { j.Emit(&event.Warning{Message: m}) }

// Append records and shows an event without reading the run's state, so any goroutine may call it. The chat is not told.
func (j *Journal) Append(body event.Body) {
	e := event.Event{Time: j.now(), Run: j.run.ID, Body: body}
	if j.Recording() && !event.Ephemeral(body) {
		j.CheckWrite(j.ledger.Append(e))
	}
	j.Show(e)
}

// AppendNotice is [Journal.Append] for a notice.
func (j *Journal) AppendNotice(m *msg.Message) { j.Append(&event.Notice{Message: m}) }

// AppendWarning is [Journal.Append] for a warning.
func (j *Journal) AppendWarning(m *msg.Message) { j.Append(&event.Warning{Message: m}) }

// Upload returns a reporter of an upload's progress, which stays quiet about a quick one.
func (j *Journal) Upload(what string) func(done, total int64) { return j.progress(what, false) }

// Download is [Journal.Upload] for what comes from the store.
func (j *Journal) Download(what string) func(done, total int64) { return j.progress(what, true) }

func (j *Journal) progress(what string, down bool) func(done, total int64) {
	last := time.Now()
	return func(done, total int64) {
		if time.Since(last) >= 500*time.Millisecond {
			last = time.Now()
			j.Append(&event.Progress{What: what, Down: down, Bytes: done, Total: total})
		}
	}
}
