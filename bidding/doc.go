// Package bidding decides what to pay for a GPU-hour, and when.
//
// [Money] is an exact amount with its currency. A [Tariff] prices each moment, by the time of day or, from [Learn],
// by a market's history, and a [Limit] joins one to a fixed maximum. A [Planner] moves a job with a deadline
// between waiting, spot and on-demand.
//
// The package does no I/O and reads no clock: callers pass the time in.
package bidding
