package model

import "time"

// Order is a call that spends money, written down before it is made.
type Order struct {
	Number  int       `json:"number"`
	Created time.Time `json:"created"`
	Account string    `json:"account"`
	// Identity stands for the token with which it was sent.
	Identity string `json:"identity,omitempty"`
	// Rental.Instance is set for a power-on, and Name for a new instance.
	Rental
	Name string `json:"name,omitempty"`
	// Existing are the ids that the account had before.
	Existing []string   `json:"existing,omitempty"`
	State    OrderState `json:"state"`
	// Doubts are the instances that it may have made or started.
	Doubts []string `json:"doubts,omitempty"`
}

// OrderState is what is known of an order. It begins as pending, and changes once.
type OrderState string

// The states of an order.
const (
	OrderPending OrderState = "pending"
	OrderWon     OrderState = "won"
	OrderRefused OrderState = "refused"
	// OrderVoid had no clear answer and left no trace in the listings.
	OrderVoid OrderState = "void"
	// OrderDoubtful left something that may or may not be ours.
	OrderDoubtful OrderState = "doubtful"
)
