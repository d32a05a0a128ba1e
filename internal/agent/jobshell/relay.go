package jobshell

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/diskspace"
	"github.com/gpu-snipe/snipe/internal/base/joblog"
	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// A job does not write to its log, but to a pipe that the relay reads. The relay keeps the log within its bound and
// carries it over a full disk, and a job that writes to /dev/stderr cannot truncate a pipe.
// The relay is a process of its own, so that a job outlives a runner that is killed.
// The runner holds the pipe open too, so that the job outlives the relay, which it then replaces.

// flushTime bounds the wait for a relay whose disk hangs.
const flushTime = 10 * time.Second

// The runner sends the relay its mark and one of these through the job's own pipe, so that it comes after all earlier output.
// The relay answers each with one byte, once that output is in the log.
const (
	flushOnly = 'f'
	jobIsOver = 'e'
)

// relay is the runner's end of the relay process.
type relay struct {
	self   string
	folder protocol.Folder
	mark   string
	pid    int
	// The job writes to pipe, and the relay reads from input. The relay writes to output, and the runner reads from answers.
	pipe, input, output, answers *os.File
	stopTending                  func()
}

// runRelayed runs a job with its output going through a relay. self is this executable.
func runRelayed(ctx context.Context, self string, job Job, console console) (int, error) {
	endEarlier(job.Folder)
	r, err := startRelay(self, job.Folder)
	if err != nil {
		return 0, err
	}
	defer r.close()
	r.flush(flushOnly) // the reserves are made before the job can fill the disk
	started := job.Started
	job.Log, job.Started = r.pipe, func() {
		r.flush(flushOnly)
		started()
	}
	return runJob(ctx, self, job, console)
}

func startRelay(self string, f protocol.Folder) (*relay, error) {
	r := &relay{self: self, folder: f, mark: rand.Text()}
	var inErr, outErr error
	r.input, r.pipe, inErr = os.Pipe()
	r.answers, r.output, outErr = os.Pipe()
	err := errors.Join(inErr, outErr)
	if err == nil {
		err = r.start()
	}
	if err != nil {
		r.closePipes()
		return nil, err
	}
	r.tend()
	return r, nil
}

// attachRelay takes up the relay of a runner that has died. There is none if the job has ended since.
func attachRelay(self string, f protocol.Folder) (r *relay, attached bool) {
	all, args := proc.List(), f.Call(protocol.VerbRelay).Argv()
	at := slices.IndexFunc(all, func(p proc.Process) bool { return len(p.Args) > 0 && slices.Equal(p.Args[1:], args) })
	if at < 0 {
		return nil, false
	}
	r = &relay{self: self, folder: f, mark: all[at].Getenv(markEnv), pid: all[at].PID}
	var problems error
	reopen := func(descriptor, mode int) *os.File {
		file, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/%d", r.pid, descriptor), mode, 0)
		problems = errors.Join(problems, err)
		return file
	}
	r.pipe, r.input = reopen(0, os.O_WRONLY), reopen(0, os.O_RDONLY)
	r.answers, r.output = reopen(1, os.O_RDONLY), reopen(1, os.O_WRONLY)
	if problems != nil {
		r.closePipes()
		return nil, false
	}
	r.tend()
	return r, true
}

func (r *relay) start() error {
	cmd := exec.CommandContext(context.Background(), r.self, r.folder.Call(protocol.VerbRelay).Argv()...)
	// The mark is not among the arguments, where a job that prints the output of ps would repeat it.
	cmd.Env = append(os.Environ(), markEnv+"="+r.mark)
	cmd.Stdin, cmd.Stdout, cmd.SysProcAttr = r.input, r.output, proc.NewSession()
	if err := cmd.Start(); err != nil {
		return err
	}
	r.pid = cmd.Process.Pid
	go func() { _ = cmd.Wait() }() // it ends when the last writer has closed the pipe
	return nil
}

// tend replaces a relay that dies. Meanwhile the job's output waits in the pipe.
func (r *relay) tend() {
	r.stopTending = keepRunning(func() bool {
		if !thaw(r.pid) {
			_ = r.start() // the next check tries again
		}
		return true
	})
}

const markEnv = "SNIPE_RELAY_MARK"

// flush returns when what has been written so far is in the log, or the relay has failed to say so in time.
func (r *relay) flush(kind byte) {
	go func() { _, _ = r.pipe.Write(append([]byte(r.mark), kind)) }() // it blocks while the pipe is full
	_ = r.answers.SetReadDeadline(time.Now().Add(flushTime))
	_, _ = r.answers.Read(make([]byte, 1))
}

func (r *relay) close() {
	r.flush(jobIsOver)
	r.stopTending()
	r.closePipes()
}

func (r *relay) closePipes() {
	for _, file := range []*os.File{r.pipe, r.input, r.output, r.answers} {
		_ = file.Close() // nothing is pending
	}
}

// ServeRelay is the relay. It copies its input to the job's log.
func ServeRelay(f protocol.Folder, input io.Reader, answers io.Writer) error {
	// A scheduler or a shutdown signals every process, and the job's last output comes after that.
	signal.Ignore(syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, proc.Warning)
	// Best effort: the job also runs without a reserve.
	_ = f.Reserve().Fill(protocol.ReserveSize)
	if f.LogReserve() != f.Reserve() {
		_ = f.LogReserve().Fill(protocol.ReserveSize)
	}
	log := &stubbornLog{writer: f.Log().NewWriter(logLimit(f.Log())), reserve: f.LogReserve()}
	log.offset = log.writer.End()
	defer log.writer.Close()
	// The runner writes its mark at once, and each read takes all that the pipe holds, so a mark is never split.
	mark, buffer := []byte(os.Getenv(markEnv)), make([]byte, 1<<20)
	for {
		n, err := input.Read(buffer)
		output, rest, marked := bytes.Cut(buffer[:n], mark)
		for ; marked && len(rest) > 0; output, rest, marked = bytes.Cut(rest[1:], mark) {
			if rest[0] == jobIsOver {
				f.ReleaseReserves()
			}
			log.write(output)
			_, _ = answers.Write([]byte{'\n'}) // the runner may be gone
		}
		log.write(output)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// logLimit lets the log have a tenth of what is free on a small disk.
func logLimit(log joblog.Log) int64 {
	const least = 1 << 20
	if free, known := diskspace.Free(string(log)); known {
		return min(max(free/10, least), joblog.Limit)
	}
	return joblog.Limit
}

// stubbornLog writes to a disk that may be full. The job never waits for room: the latest output does, in memory.
type stubbornLog struct {
	writer  *joblog.Writer
	reserve diskspace.Reserve
	// pending is the output that has yet to be written, and offset is where it begins.
	pending []byte
	offset  int64
}

func (l *stubbornLog) write(output []byte) {
	const maxPending = protocol.ReserveSize / 8
	for l.pending = append(l.pending, output...); len(l.pending) > 0; {
		n, err := l.writer.WriteAt(l.pending, l.offset)
		l.skip(n)
		if err != nil && !protocol.DrawOn(l.reserve) && !l.writer.DropOldest() {
			l.skip(max(len(l.pending)-maxPending, 0))
			return
		}
	}
}

func (l *stubbornLog) skip(n int) { l.pending, l.offset = l.pending[n:], l.offset+int64(n) }
