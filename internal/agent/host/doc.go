// Package host is the machine that the agent runs on: its clock, cards, processes and network.
package host
