package app

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Inventory keeps the last answer of [Service.Machines] and [Service.List], for readers that come often and cannot wait.
// It asks again only while someone reads it. It is safe for concurrent use.
type Inventory struct {
	runs *Service
	// startCheck checks in the background, until cancel is called.
	startCheck func()
	cancel     context.CancelFunc
	working    sync.WaitGroup

	mu                sync.Mutex
	latest            Checked
	checking, expired bool
}

// Checked is what the markets and the machines said at one time.
type Checked struct {
	// Checked is zero before the first answer.
	Checked  time.Time
	Machines []Machine
	Notes    []RunNotes
	// Unchecked says what could not be asked, and so is shown as the ledger has it.
	Unchecked []*msg.Message
}

// RunNotes are what one run still needs of the user.
type RunNotes struct {
	Run, Name string
	Notes     []*msg.Message
}

// In returns the notes in that language, one to a line.
func (n RunNotes) In(lang msg.Lang) string { return msg.Lines(lang, n.Notes) }

// lasts is how long an answer is used. Asking takes requests that a hunt could use.
func (c Checked) lasts() time.Duration {
	if slices.ContainsFunc(c.Machines, func(m Machine) bool { return m.Name != "" && m.State == pool.HeldStarting }) {
		return 30 * time.Second // a named machine is starting, and someone is waiting for it
	}
	return 2 * time.Minute
}

// Inventory returns one that has asked nothing yet. It must be closed.
func (s *Service) Inventory(ctx context.Context) *Inventory {
	ctx, cancel := context.WithCancel(ctx)
	v := &Inventory{runs: s, cancel: cancel, expired: true}
	v.startCheck = func() { v.working.Go(func() { v.check(ctx) }) }
	return v
}

// Latest returns at once. If its answer is old, a newer one is fetched for the next call.
func (v *Inventory) Latest() Checked {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.checking && (v.expired || v.runs.Now().Sub(v.latest.Checked).Abs() > v.latest.lasts()) {
		v.checking, v.expired = true, false
		v.startCheck()
	}
	return v.latest
}

// Expire is for whoever knows that a machine has just changed.
func (v *Inventory) Expire() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.expired = true
}

// Close ends a check that is under way.
func (v *Inventory) Close() {
	v.mu.Lock()
	v.startCheck = func() {}
	v.mu.Unlock()
	v.cancel()
	v.working.Wait()
}

func (v *Inventory) check(ctx context.Context) {
	var found Checked
	runs := v.runs.WithoutEvents()
	runs.say = func(m *msg.Message) {
		isSame := func(said *msg.Message) bool { return said.Error() == m.Error() }
		if (msg.NotFresh.Is(m) || msg.AccountUnchecked.Is(m)) && !slices.ContainsFunc(found.Unchecked, isSame) {
			found.Unchecked = append(found.Unchecked, m)
		}
	}
	machines, machinesErr := runs.Machines(ctx)
	statuses, listErr := runs.List(ctx, 0)
	for _, err := range []error{machinesErr, listErr} {
		if err != nil {
			found.Unchecked = append(found.Unchecked, msg.From(err))
		}
	}
	for _, run := range statuses {
		if run.guardNote = nil; len(run.Notes()) > 0 { // the machine's entry says what keeps it on
			found.Notes = append(found.Notes, RunNotes{run.ID, run.Name, run.Notes()})
		}
	}
	found.Checked, found.Machines = v.runs.Now(), machines

	v.mu.Lock()
	defer v.mu.Unlock()
	v.latest, v.checking = found, false
}
