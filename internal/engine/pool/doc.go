// Package pool sees a run through. It is the only package that knows both the machine and the job:
//
//	lease:    hunt → order → boot → connect → verify → ready → stop
//	attempt:                                   send → run → collect
//
// Packages market and queue get and hold the machine, and package attempt runs the job. The supervisor chooses each step
// from the records in the ledger, so starting a run, resuming it and stopping it are one path. Begin with supervisor.go.
//
//	entry points    commands (start, resume, stop), fetch, release, logs, whereabouts (for ssh), leftovers, spending
//	only reading    refresh, sighting
//	before the run  preflight, lineage (what a run carries on from), setuptest, dryrun, announce
//	getting cards   scope (of the hunt), contest (among places), deadline (the policy), steering (acting on it)
//	on a machine    holding and follow; rented, delivery and keys on a market; shared on a server or a cluster
//	named machines  named, up, down, contradiction; warm (beginning on a machine that is on), guest, after
//	with others     allowances (the limits that runs share), holder (a sweep's machines)
//	found off       postmortem (what happened), recovery (what follows)
//	what is left    inventory, clean, oldfolders
//	deleting        disks, the one place that decides it
package pool
