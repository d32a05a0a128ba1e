// Package market gets and holds machines on rental markets. It names no provider, and knows nothing of commands, checkpoints or results.
//
//	Accounts  a pool's markets, with their price limits and listings
//	Hunter    waits for an offer, or for room on the host of the user's instance
//	Orders    makes the call that spends money, and reconciles one that had no answer
//	Watch     reads the state of a leased instance
//	Rental    boots a leased instance, keeps its timer and its bid, and stops it
//
// Two clocks are in use. Env.Now is the wall clock, for deadlines and all that is stored. The monotonic time.Now
// is for waits whose length proves something, because it is never set and does not count a laptop's sleep.
package market
