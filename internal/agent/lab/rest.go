package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// Unused reports whether every card is known to be idle and at low load, and nobody waits for one.
func (s Survey) Unused() bool {
	return len(s.Cards) > 0 && len(s.Queue) == 0 && !slices.ContainsFunc(s.Cards, func(card CardView) bool {
		return !card.Idle || card.LoadPercent == nil || *card.LoadPercent >= lowLoad
	})
}

// Resting reports what a survey does not show: that nobody is there, that no snipe has a request, even a suspended
// one, and that no use of a card was recorded within that time. What cannot be told means no.
func (m Machine) Resting(ctx context.Context, within time.Duration) bool {
	since := m.Now().Add(-within)
	tickets, err := m.tickets()
	return err == nil && !slices.ContainsFunc(tickets, func(t stored) bool { return t.alive }) &&
		!slices.ContainsFunc(m.recorded(since), func(s span) bool { return s.To.After(since) }) &&
		m.Attended != nil && !m.Attended(ctx)
}

// busyLoad is the load average from which the processors count as in use: most of one core.
const busyLoad = 0.8

func attended(ctx context.Context) bool {
	var load float64
	// If this cannot be read, the machine is not at rest.
	averages, _ := os.ReadFile("/proc/loadavg")
	if _, err := fmt.Sscan(string(averages), &load); err != nil || load >= busyLoad {
		return true
	}
	logins, err := exec.CommandContext(ctx, "who").Output()
	return err != nil || strings.TrimSpace(string(logins)) != "" || othersConnected(proc.List(), os.Getpid())
}

var sshSession = regexp.MustCompile(`^sshd(-session)?: \S+@`)

// othersConnected reports whether there is an SSH session besides the one that self runs in.
// That finds editors and file transfers, which `who` does not list.
// If other users' processes are hidden, as shown by a missing process 1, it reports true.
func othersConnected(all []proc.Process, self int) bool {
	byID := map[int]proc.Process{}
	for _, p := range all {
		byID[p.PID] = p
	}
	if _, visible := byID[1]; !visible {
		return true
	}
	own := map[int]bool{}
	for p, found := byID[self]; found && !own[p.PID]; p, found = byID[p.Parent] {
		own[p.PID] = true
	}
	return slices.ContainsFunc(all, func(p proc.Process) bool {
		return !own[p.PID] && (sshSession.MatchString(p.Command) || sshSession.MatchString(byID[p.Parent].Command))
	})
}
