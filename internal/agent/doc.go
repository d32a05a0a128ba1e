// Package agent is the controller's client of the agent, which is snipe on the GPU machine.
// Package [protocol] says what the two share.
package agent
