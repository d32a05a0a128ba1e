// Package model has the records that the ledger stores, and the moves that each may make. It is plain data and pure functions.
//
//	Machine  an instance with its disk. It outlives the rest, and knows who made it
//	Lease    one stretch of holding cards on a machine, with its price and the market's timer
//	Order    a call that spends money, written down before it is made
//	Ticket   a place in the queue of a shared server or a cluster
//	Pool     the orders, tickets and leases that serve some runs
//	Run      one job that the user asked for
//	Attempt  one try of a run, on one lease
//	Sweep    one job with many sets of values, and the runs that serve it
//	Trial    one of those sets
package model
