// Package lab shares one machine's cards among the people who use it, with no daemon and no root.
// It is cooperative: it orders those who go through snipe, and sees others only by their processes and the memory that they use.
package lab
