package model

import (
	"fmt"
	"time"
)

// Ticket is a place in a shared server's queue, or a batch job. It has a folder there, with an agent of its own.
type Ticket struct {
	Number  int         `json:"number"`
	Account string      `json:"account"`
	Host    string      `json:"host,omitempty"`
	State   TicketState `json:"state"`
	// Since is when it entered that state.
	Since time.Time `json:"since"`
	// Job is the scheduler's id for it.
	Job string `json:"job,omitempty"`
	Dir string `json:"dir"`
	// Sent is set once the job's files are there.
	Sent bool `json:"sent,omitempty"`
	// Go is set once it may run the job without a further word. At most one open ticket of a pool has it.
	Go bool `json:"go,omitempty"`
	// Won is set once it has had cards.
	Won        bool  `json:"won,omitempty"`
	EventsRead int64 `json:"events_read,omitempty"`
	// Void is set once a submission without an answer has been given up. A job that turns up later must not be waited for.
	Void bool `json:"void,omitempty"`
}

// TicketState is what is known of a ticket.
type TicketState string

// The states of a ticket.
const (
	TicketPreparing TicketState = "preparing"
	// TicketSubmitting may or may not have reached the scheduler.
	TicketSubmitting TicketState = "submitting"
	TicketQueued     TicketState = "queued"
	TicketOver       TicketState = "over"
)

// TicketFolder names a ticket's folder on its machine.
func TicketFolder(pool string, ticket int) string { return fmt.Sprintf("%s-c%d", pool, ticket) }
