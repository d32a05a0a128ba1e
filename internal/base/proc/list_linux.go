package proc

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// List returns the live processes.
func List() []Process {
	entries, _ := os.ReadDir("/proc") // without it there is nothing to find
	var all []Process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, ok := Find(pid); ok {
				all = append(all, p)
			}
		}
	}
	return all
}

// These are fields of /proc/PID/stat, counted after the name.
const (
	userTime        = 11
	systemTime      = 12
	childUserTime   = 13
	childSystemTime = 14
	startTime       = 19
	ignoredSignals  = 30
	caughtSignals   = 31
)

// BootID identifies this boot. A container shares the kernel's id, so the start of its first process is added.
func BootID() string {
	id := strings.TrimSpace(procFile("sys/kernel/random/boot_id"))
	if fields := statFields(1); len(fields) > startTime {
		id += "/" + fields[startTime]
	}
	return id
}

func procFile(name string) string {
	data, _ := os.ReadFile("/proc/" + name) // a process may have ended, or be another user's
	return string(data)
}

// statFields skips the command's name, which is in parentheses and may hold anything.
func statFields(pid int) []string {
	stat := procFile(strconv.Itoa(pid) + "/stat")
	return strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
}

// Find returns a live process.
func Find(pid int) (Process, bool) {
	file := func(name string) string { return procFile(strconv.Itoa(pid) + "/" + name) }
	fields := statFields(pid)
	if len(fields) <= caughtSignals || fields[0] == "Z" {
		return Process{}, false
	}
	p := Process{PID: pid, State: fields[0][0], HasTerminal: fields[4] != "0", Started: fields[startTime]}
	// In this order, a process that is replacing its program never shows the new arguments with the old environment.
	p.Args = strings.FieldsFunc(file("cmdline"), func(r rune) bool { return r == 0 })
	p.Env = strings.Split(file("environ"), "\x00")
	p.Command = strings.TrimSpace(strings.Join(p.Args, " "))
	p.IgnoresHangup, p.IgnoresQuit = inSet(fields[ignoredSignals], syscall.SIGHUP), inSet(fields[ignoredSignals], syscall.SIGQUIT)
	p.catchesTerm = inSet(fields[caughtSignals], syscall.SIGTERM)
	if info, err := os.Stat("/proc/" + strconv.Itoa(pid)); err == nil {
		p.UID = Owner(info)
	}
	p.Parent, _ = strconv.Atoi(fields[1])
	p.Group, _ = strconv.Atoi(fields[2])
	p.Session, _ = strconv.Atoi(fields[3])
	return p, true
}

// inSet reports whether a signal is in a set, which is written as a decimal bit mask.
func inSet(set string, signal syscall.Signal) bool {
	mask, _ := strconv.ParseUint(set, 10, 64)
	return mask&(1<<(signal-1)) != 0
}

// Usage returns what the process has done so far, and whether that is known.
func (p Process) Usage() (usage Usage, known bool) {
	const tick = 10 * time.Millisecond // the same on every Linux
	fields := statFields(p.PID)
	if len(fields) <= childSystemTime {
		return Usage{}, false
	}
	duration := func(field int) time.Duration {
		ticks, _ := strconv.Atoi(fields[field])
		return time.Duration(ticks) * tick
	}
	usage.CPU = duration(userTime) + duration(systemTime)
	usage.ChildCPU = duration(childUserTime) + duration(childSystemTime)
	// Reads of a mapped file show only in read_bytes, and transfers through pipes only in the other two.
	for line := range strings.Lines(procFile(strconv.Itoa(p.PID) + "/io")) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		if name == "rchar" || name == "wchar" || name == "read_bytes" {
			count, _ := strconv.ParseInt(value, 10, 64)
			usage.IO += count
		}
	}
	return usage, true
}

// The limit on file locks has had no effect since Linux 2.4, and every descendant inherits it. As a mark it
// survives what the environment does not: env -i, and setproctitle, which overwrites the environment.

func setLimitMark(pid int, mark uint64) {
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil {
		limit.Cur = mark
		_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, &limit, nil) // the other marks remain
	}
}

func hasLimitMark(pid int, mark uint64) bool {
	var limit unix.Rlimit
	return unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && limit.Cur == mark
}
