package gpu

import (
	"context"
	"encoding/xml"
	"slices"
	"strings"
	"time"
)

// reportPause is how long the full report is not asked for after one that showed no graphics, as none does inside a container.
const reportPause = time.Minute

// readProcesses adds the cards' processes. On an error they stay unknown.
func (s *smi) readProcesses(ctx context.Context, cards []Card) {
	table, err := runSMI(ctx, "--query-compute-apps=gpu_uuid,pid,used_memory,process_name", "--format=csv,noheader,nounits")
	if err != nil {
		return
	}
	addProcesses(cards, string(table))
	// Only the full report lists the processes that draw, and it is slow.
	if slices.ContainsFunc(cards, Card.mayHaveDesktop) && !time.Now().Before(s.nextReport) {
		if report, _ := runSMI(ctx, "-q", "-x"); !addGraphics(cards, report) {
			s.nextReport = time.Now().Add(reportPause)
		}
	}
}

func addProcesses(cards []Card, table string) {
	found := make([][]Process, len(cards))
	for line := range strings.Lines(table) {
		cells := strings.SplitN(strings.TrimSpace(line), ", ", 4)
		at := slices.IndexFunc(cards, func(c Card) bool { return c.UUID == cells[0] })
		if len(cells) < 3 || at < 0 || number(cells[1]) == nil {
			continue
		}
		process := Process{PID: *number(cells[1]), MemoryMiB: number(cells[2])}
		if len(cells) == 4 && !strings.HasPrefix(cells[3], "[") { // such as [Not Found]
			process.Name = cells[3]
		}
		found[at] = append(found[at], process)
	}
	for i := range cards {
		cards[i].setProcesses(found[i], true)
	}
}

// mayHaveDesktop reports whether memory is in use that no listed process has, and that a desktop could.
func (c Card) mayHaveDesktop() bool {
	const worthAsking = 256
	if c.MemoryUsedMiB == nil || c.MemoryTotalMiB == nil {
		return false
	}
	unlisted := *c.MemoryUsedMiB - memoryOf(c.Processes)
	return unlisted >= worthAsking && unlisted < c.maxDesktopMiB()+DefaultMaxUsedMiB
}

// addGraphics adds the processes that only draw, from the output of nvidia-smi -q -x, and reports whether there are any.
func addGraphics(cards []Card, report []byte) (found bool) {
	var parsed struct {
		Cards []struct {
			UUID      string `xml:"uuid"`
			Processes []struct {
				PID    int    `xml:"pid"`
				Type   string `xml:"type"`
				Name   string `xml:"process_name"`
				Memory string `xml:"used_memory"`
			} `xml:"processes>process_info"`
		} `xml:"gpu"`
	}
	if xml.Unmarshal(report, &parsed) != nil {
		return false // the memory of graphics processes then counts as someone's work
	}
	for _, card := range parsed.Cards {
		at := slices.IndexFunc(cards, func(c Card) bool { return c.UUID == card.UUID })
		for _, p := range card.Processes {
			if at >= 0 && p.Type == "G" {
				cards[at].Processes = append(cards[at].Processes, Process{PID: p.PID, MemoryMiB: number(p.Memory), Name: p.Name, Graphics: true})
				found = true
			}
		}
	}
	return found
}
