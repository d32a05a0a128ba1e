// Package pool is the life cycle, the same for every provider:
//
//	preflight → hunt → claim → boot → connect → verify → send → run → deliver → stop
//
// The controller chooses each step from the run's state in the ledger, so starting a run,
// resuming it and stopping it are one path. All that touches the world comes in through [Env].
//
// Begin with drive and nextStep in controller.go. By topic, the files are:
//
//	entry points    commands (start, resume, stop), dryrun, fetch, release, logs, whereabouts (for ssh),
//	                away (a run that nobody drives), leftovers, spending
//	every step      controller, env, events, interrupt (signals), outcome, market, terms (of a market), store, limits
//	preflight       preflight, uploads, lineage (what a run carries on from), data, processors, announce
//	hunt            hunt, search (opening it), instances (the user's own), token (one that expires)
//	claim           claim (the call that spends money), settle (one with no answer), strays, clone
//	boot, connect   boot, guard (the market's timer), link (to the agent), launch (its spec), keys (to its secrets), send
//	run             follow, feed (the agent's events), logcopy, interval (between checkpoints), outage (silence)
//	found off       loss, evidence (the market's, of a loss), poweroff (any other)
//	end             deliver, stored (results in the store), landing (at home), stop, disk (whether it may be deleted),
//	                erasing (where a stop deletes it)
//	spot            bid, learned, deadline (the policy's answer), steer (acting on it)
//	sites           compete (among them), seat (at one), batch (at a cluster)
//	errands         rehearse, renew and retrieve: runs of their own that want an instance and not its cards
//
// Two clocks are in use. Env.Now is the wall clock, for deadlines and all that is stored. The monotonic time.Now
// is for waits whose length proves something, because it is never set and does not count a laptop's sleep.
package pool
