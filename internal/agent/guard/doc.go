// Package guard looks after a rented machine's bill. It starts a runner for each job, queues them for the cards,
// holds the user's limits, and shuts the machine down when nothing and nobody is using it. Nothing else there can shut it down.
//
// No one process's death may leave the machine billing, or end a job. So a second process stands by, and
// replaces a guard that dies or freezes. The guard does the same for that standby, and for each runner.
//
// Its files are in machine/, beside the attempts' folders:
//
//	state.json               all that a new guard needs. Its secrets are encrypted with a key that only guard and standby have
//	guard, standby           each one's process id. The file's time is its heartbeat
//	guard.lock, standby.lock held by each for as long as it lives
//	inbox/                   requests from helpers and runners, and the guard's replies
//	guard.log                its own log
package guard
