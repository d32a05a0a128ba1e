package proc

import (
	"os"
	"strconv"
	"strings"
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

// startTime is a field of /proc/PID/stat, counted after the name.
const startTime = 19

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
	if len(fields) <= startTime || fields[0] == "Z" {
		return Process{}, false
	}
	p := Process{PID: pid, HasTerminal: fields[4] != "0", Env: strings.Split(file("environ"), "\x00")}
	p.Started = fields[startTime]
	if info, err := os.Stat("/proc/" + strconv.Itoa(pid)); err == nil {
		p.UID = Owner(info)
	}
	p.Parent, _ = strconv.Atoi(fields[1])
	p.Group, _ = strconv.Atoi(fields[2])
	p.Command = strings.TrimSpace(strings.ReplaceAll(file("cmdline"), "\x00", " "))
	return p, true
}
