package lease

import (
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
)

// Contact is what this process has seen of a lease's machine. Its times are by the wall clock.
type Contact struct {
	// Ordered is set if this process made the order, and so has watched the machine from the start.
	Ordered bool
	// Heard is the last sign of the agent, and Working when its job was last known not to have ended.
	Heard, Working time.Time
	// Unsure is set if the job may have ended unseen since then: the market has shown the machine running, or could not be reached.
	Unsure bool
}

// Attached reports whether the agent still counts on this process, having heard from it lately.
func (c *Contact) Attached(now time.Time) bool { return now.Sub(c.Heard) < protocol.LeaseTime }

// SawWorking notes that the job has not ended yet.
func (c *Contact) SawWorking(now time.Time) { c.Working, c.Unsure = now, false }

// SawItGo reports whether the machine went off while its job is known to have been running.
// stopped is when the market says that it went off, or zero. The agent leaves the machine on while a process is attached.
func (c *Contact) SawItGo(now, stopped time.Time) bool {
	const prompt = 5 * time.Minute
	if c.Working.IsZero() {
		return false
	}
	since := now.Sub(c.Working)
	justNow := since < protocol.LeaseTime
	whileAttached := stopped.Sub(c.Working).Abs() < protocol.LeaseTime
	neverSeenOnSince := stopped.IsZero() && !c.Unsure && since < prompt
	return justNow || whileAttached || neverSeenOnSince
}
