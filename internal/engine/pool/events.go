package pool

import (
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c *controller) stamp(body event.Body) event.Event {
	e := event.Event{Time: c.env.Now(), Run: c.ID, Body: body}
	if a := c.Live(); a != nil {
		e.Attempt = a.Number
	}
	return e
}

func (c *controller) show(events ...event.Event) {
	for _, e := range events {
		c.env.Show(e)
	}
}

// emit saves the run's state together with the events, then shows them and tells the chat.
func (c *controller) emit(bodies ...event.Body) {
	events := make([]event.Event, len(bodies))
	for i, body := range bodies {
		events[i] = c.stamp(body)
	}
	c.commit(events...)
	for _, e := range events {
		c.chat.Tell(e)
	}
}

// commit is emit without the chat. A failed write does not stop the run: only an intent must be
// on disk, and a full disk is no reason to leave a machine billing.
func (c *controller) commit(events ...event.Event) {
	if c.recorded.Load() {
		c.checkWrite(c.env.Ledger.Save(c.State, events...))
	}
	c.show(events...)
}

func (c *controller) checkWrite(err error) {
	if err != nil {
		c.ledgerAlarm.Do(func() {
			c.show(event.Event{Time: c.env.Now(), Run: c.ID, Body: &event.Warning{Message: msg.LedgerWriteFailed.With("detail", err)}})
		})
	}
}

func (c *controller) notice(m *msg.Message) { c.emit(&event.Notice{Message: m}) }
func (c *controller) warn(m *msg.Message)   { c.emit(&event.Warning{Message: m}) }

// aside and alarm are notice and warn for other goroutines: they leave the run's state alone.
func (c *controller) aside(m *msg.Message) { c.append(&event.Notice{Message: m}) }
func (c *controller) alarm(m *msg.Message) { c.append(&event.Warning{Message: m}) }

func (c *controller) append(body event.Body) {
	e := event.Event{Time: c.env.Now(), Run: c.ID, Body: body}
	if c.recorded.Load() && !event.Passing(body) {
		c.checkWrite(c.env.Ledger.Append(e))
	}
	c.show(e)
}

// enter moves the live attempt on.
func (c *controller) enter(phase model.Phase, bodies ...event.Body) {
	c.Live().Phase = phase
	c.emit(bodies...)
}

func machineOf(account string, r model.Rental) event.Machine {
	return event.Machine{Account: account, Instance: r.Instance, Region: r.Region, GPU: r.GPU, GPUs: r.GPUs, Price: event.Price(r.Price), Spot: r.Spot()}
}
