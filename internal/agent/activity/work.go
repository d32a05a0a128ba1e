package activity

import (
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// The least that counts as work. These are the figures of grenbel/autodl-autogpu, which were calibrated on an idle AutoDL instance.
const (
	minCores            = 0.05
	minDiskPerSecond    = 500e3
	minNetworkPerSecond = 10e3
)

// minWindow is the shortest time over which work is measured, and minCPU the least that is more than rounding.
const (
	minWindow = 500 * time.Millisecond
	minCPU    = 50 * time.Millisecond
)

// work measures the use of processor, disk and network. It goes by process, so that snipe's own work can be left out.
type work struct {
	// wholeMachine is set if all of the network's traffic is this machine's.
	wholeMachine bool
	last         counters
	signs        []Sign
	measured     bool
}

// counters are the totals at one moment.
type counters struct {
	at     time.Time
	usages map[string]proc.Usage
	// network is in bytes, or -1 if it cannot be read.
	network int64
}

func (w *work) count(processes []process) counters {
	now := counters{at: time.Now(), usages: map[string]proc.Usage{}}
	for _, p := range processes {
		usage, known := p.Usage()
		if !known {
			continue
		}
		if p.IsShell() { // a script's commands may each be too short to be seen
			usage.CPU += usage.ChildCPU
		}
		now.usages[p.id()] = usage
	}
	if w.wholeMachine {
		table, _ := os.ReadFile("/proc/net/dev") // an empty table is unknown
		now.network = networkBytes(string(table))
	}
	return now
}

func (w *work) awaitFirstWindow() {
	if !w.measured {
		time.Sleep(minWindow - time.Since(w.last.at))
	}
}

// read repeats its last answer if that is too recent for a new one.
func (w *work) read(processes []process) []Sign {
	if time.Since(w.last.at) < minWindow {
		return w.signs
	}
	now := w.count(processes)
	w.signs, w.last, w.measured = compare(w.last, now, processes), now, true
	return w.signs
}

func compare(before, now counters, processes []process) (signs []Sign) {
	seconds := now.at.Sub(before.at).Seconds()
	for _, source := range []Source{Person, Job, Ambient} {
		var cpu, disk tally
		for _, p := range processes {
			usage, known := now.usages[p.id()]
			if known && p.source == source && !carriesOthers(p) && !isViewer(p) {
				cpu.add(p.Name(), (usage.CPU - before.usages[p.id()].CPU).Seconds())
				disk.add(p.Name(), float64(usage.IO-before.usages[p.id()].IO))
			}
		}
		if cpu.total >= max(minCores*seconds, minCPU.Seconds()) {
			signs = append(signs, sign(protocol.UseCPU, cpu.busiest, source))
		}
		if disk.total >= minDiskPerSecond*seconds {
			signs = append(signs, sign(protocol.UseDisk, disk.busiest, source))
		}
	}
	if len(processes) > 0 && len(now.usages) == 0 {
		signs = append(signs, sign(protocol.UseUnknown, "CPU", Ambient))
	}
	switch {
	case now.network < 0:
		signs = append(signs, sign(protocol.UseUnknown, "network", Ambient))
	case float64(now.network-before.network-tunnelled(before, now, processes)) >= minNetworkPerSecond*seconds:
		signs = append(signs, sign(protocol.UseNetwork, "", Ambient))
	}
	return signs
}

// carriesOthers reports whether a process's counters are mostly of other processes' work, snipe's included.
// Linux adds what a child has read and written to its parent when it ends.
func carriesOthers(p process) bool {
	return p.tunnel || p.PID == 1 || p.IsMultiplexer() || strings.HasPrefix(p.Name(), "sshd") || p.Name() == "dropbear"
}

// isViewer reports whether a process only shows results. TensorBoard reads its logs again and again, whether or not anybody looks.
func isViewer(p process) bool {
	args := p.Args
	for len(args) > 1 && (strings.HasPrefix(path.Base(args[0]), "python") || args[0] == "-m") {
		args = args[1:]
	}
	return p.source != Job && len(args) > 0 && tensorBoard.MatchString(args[0])
}

// tensorBoard matches its script, its module, and the program that reads the logs for it.
var tensorBoard = regexp.MustCompile(`(^|/)tensorboard(\.main|_data_server/.+)?$`)

// tunnelled returns the network traffic that forwarded ports account for. A forgotten browser tab polls for ever.
// A tunnel reads and writes each byte, and counting it twice allows for the headers of SSH and TCP.
func tunnelled(before, now counters, processes []process) (bytes int64) {
	for _, p := range processes {
		if usage, known := now.usages[p.id()]; known && p.tunnel {
			bytes += usage.IO - before.usages[p.id()].IO
		}
	}
	return bytes
}

// tally adds amounts up, and remembers whose was the largest.
type tally struct {
	total, largest float64
	busiest        string
}

func (t *tally) add(name string, amount float64) {
	t.total += amount
	if amount > t.largest {
		t.largest, t.busiest = amount, name
	}
}

// networkBytes sums the text of /proc/net/dev up, without the loopback. It returns -1 if that lists no interface.
func networkBytes(table string) int64 {
	const received, sent = 0, 8
	total := int64(-1)
	for line := range strings.Lines(table) {
		name, counts, _ := strings.Cut(line, ":")
		fields := strings.Fields(counts)
		if len(fields) <= sent {
			continue
		}
		total = max(total, 0)
		if strings.TrimSpace(name) != "lo" {
			in, _ := strconv.ParseInt(fields[received], 10, 64)
			out, _ := strconv.ParseInt(fields[sent], 10, 64)
			total += in + out
		}
	}
	return total
}
