// Package sweep runs one job with many sets of values, on several machines.
//
// Package pool gets and holds each machine, as a run of its own: a holder. Every trial that is waiting is handed to one of those machines,
// whose agent works through its backlog with or without this computer. While snipe is attached, trials that have not begun move
// to wherever they will begin soonest. A trial is written down as a machine's before it is sent, and goes back only once it is known
// not to run there, so none runs twice or is dropped.
//
//	entry points      start, commands (resume, stop, fetch), refresh (which only reads)
//	the machines      coordinator (their holders), staffing (how many), worker (one of them), deal (which gets which trial)
//	the trials        board (their states), visit (reading a machine), away (when that is off), record (a trial's run), earlystop
//	the user          news
package sweep
