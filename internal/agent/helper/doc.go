// Package helper is the entry to the agent's executable. It serves the controller's short calls, and starts the processes that last.
package helper
