// Package reaper learns the exit status of the processes that a command leaves behind.
//
// Only a process's parent is told its status. The reaper is a small process that starts the command, and
// that Linux makes the parent of each of the command's descendants whose own parent has ended.
package reaper

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// The reaper has its report on one descriptor, and hands the command those from the next to the last.
// The report's first line is the command's process id. Each further line is a process id, its status and the time.
const (
	reportDescriptor = 7
	lastDescriptor   = 9
)

// Exit is the end of a process.
type Exit struct {
	// Status is as a shell gives it.
	Status int
	At     time.Time
}

// Reaper is a running reaper.
type Reaper struct {
	// PID is the reaper's own process, and CommandPID the command's.
	PID, CommandPID int
	// Exited is closed when the command has ended.
	Exited chan struct{}

	// cmd is the reaper if this process started it. Otherwise attached is.
	cmd      *exec.Cmd
	attached proc.Process
	command  Exit

	mu      sync.Mutex
	orphans map[int]Exit
}

// Start starts cmd, a program that calls [Serve]. The command gets its streams, and those two files as descriptors 8 and 9.
func Start(cmd *exec.Cmd, eight, nine *os.File) (*Reaper, error) {
	report, reportW, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd.ExtraFiles = []*os.File{reportDescriptor - 3: reportW, eight, nine}
	err = errors.Join(cmd.Start(), reportW.Close())
	if err != nil {
		return nil, errors.Join(err, report.Close())
	}
	r := &Reaper{PID: cmd.Process.Pid, Exited: make(chan struct{}), cmd: cmd, orphans: map[int]Exit{}}
	lines := bufio.NewReader(report)
	_, err = fmt.Fscanln(lines, &r.CommandPID)
	if err != nil {
		return nil, errors.Join(errors.New("the job's shell did not start"), cmd.Wait(), report.Close())
	}
	go func() {
		defer report.Close()
		r.read(lines)
	}()
	return r, nil
}

// Attach follows a reaper that another process has started, through the copy of its report in a file.
func Attach(pid, commandPID int, copyPath string) (*Reaper, error) {
	file, err := os.Open(copyPath)
	if err != nil {
		return nil, err
	}
	r := &Reaper{PID: pid, CommandPID: commandPID, Exited: make(chan struct{}), orphans: map[int]Exit{}}
	r.attached, _ = proc.Find(pid) // if the reaper has ended, its report is already complete
	go func() {
		defer file.Close()
		r.read(bufio.NewReader(growing{file, r.attached}))
	}()
	return r, nil
}

// growing is a file that ends only when its writer has.
type growing struct {
	file   *os.File
	writer proc.Process
}

func (g growing) Read(p []byte) (int, error) {
	for {
		alive := runs(g.writer)
		n, err := g.file.Read(p)
		if !errors.Is(err, io.EOF) || !alive {
			return n, err
		}
		time.Sleep(pollEvery)
	}
}

const pollEvery = 100 * time.Millisecond

func runs(p proc.Process) bool {
	now, found := proc.Find(p.PID)
	return found && now.Started == p.Started
}

func (r *Reaper) read(lines *bufio.Reader) {
	for {
		var pid, status int
		var nanoseconds int64
		_, err := fmt.Fscanln(lines, &pid, &status, &nanoseconds)
		if err != nil {
			break
		}
		exit := Exit{status, time.Unix(0, nanoseconds)}
		if pid == r.CommandPID && r.command.At.IsZero() {
			r.command = exit
			close(r.Exited)
			continue
		}
		r.mu.Lock()
		r.orphans[pid] = exit
		r.mu.Unlock()
	}
	if !r.command.At.IsZero() {
		return
	}
	// The reaper was killed. The command may run on, but will not be known to have succeeded.
	command, _ := proc.Find(r.CommandPID)
	for runs(command) {
		time.Sleep(pollEvery)
	}
	r.command = Exit{proc.Killed, time.Now()}
	close(r.Exited)
}

// Command waits for the command, and returns its end.
func (r *Reaper) Command() Exit {
	<-r.Exited
	return r.command
}

// Orphans returns the ends of the other processes so far, by their ids.
func (r *Reaper) Orphans() map[int]Exit {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.orphans)
}

// Close ends the reaper. Any process that it still has runs on.
func (r *Reaper) Close() {
	if r.cmd == nil {
		if runs(r.attached) {
			r.attached.Signal(os.Kill)
		}
		return
	}
	_ = r.cmd.Process.Kill() // it ends by itself with its last child
	_ = r.cmd.Wait()
}
