package jobshell

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/diskspace"
	"github.com/gpu-snipe/snipe/internal/base/joblog"
	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// A job does not write to its log, but to a pipe that the relay reads. The relay keeps the log within its bound and
// carries it over a full disk, and a job that writes to /dev/stderr cannot truncate a pipe.
// The relay is a process of its own, so that a job outlives an agent that is killed.

// flushTime bounds the wait for a relay whose disk hangs.
const flushTime = 10 * time.Second

// The agent sends the relay its mark and one of these through the job's own pipe, so that it comes after all earlier output.
// The relay answers each with one byte, once that output is in the log.
const (
	flushOnly = 'f'
	jobIsOver = 'e'
)

// relay is the agent's end of the relay process.
type relay struct {
	pipe, answers *os.File
	mark          string
}

// runRelayed runs a job with its output going through a relay. self is this executable.
func runRelayed(ctx context.Context, self string, job Job, console console) (int, error) {
	r, err := startRelay(self, protocol.Folder(filepath.Dir(job.Log.Name())))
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
	r := &relay{mark: rand.Text()}
	input, pipe, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	answers, output, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, pipe.Close())
	}
	defer output.Close()
	request := protocol.Call{Verb: protocol.VerbRelay, Root: f.Root(), Folder: filepath.Base(string(f))}
	cmd := exec.CommandContext(context.Background(), self, request.Argv()...)
	// The mark is not among the arguments, where a job that prints the output of ps would repeat it.
	cmd.Env = append(os.Environ(), markEnv+"="+r.mark)
	cmd.Stdin, cmd.Stdout, cmd.SysProcAttr = input, output, proc.NewSession()
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, pipe.Close(), answers.Close())
	}
	go func() { _ = cmd.Wait() }() // it ends when the last writer has closed the pipe
	r.pipe, r.answers = pipe, answers
	return r, nil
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
	_, _ = r.pipe.Close(), r.answers.Close() // nothing is pending
}

// ServeRelay is the relay. It copies its input to the job's log.
func ServeRelay(f protocol.Folder, input io.Reader, answers io.Writer) error {
	// A scheduler or a shutdown signals every process, and the job's last words come after that.
	signal.Ignore(syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, proc.Warning)
	// The job runs as well without a reserve.
	_ = f.Reserve().Fill(protocol.ReserveSize)
	if f.LogReserve() != f.Reserve() {
		_ = f.LogReserve().Fill(protocol.ReserveSize)
	}
	log := &stubbornLog{writer: f.Log().NewWriter(logLimit(f.Log())), reserve: f.LogReserve()}
	log.offset = log.writer.End()
	defer log.writer.Close()
	// The agent writes its mark at once, and each read takes all that the pipe holds, so a mark is never split.
	mark, buffer := []byte(os.Getenv(markEnv)), make([]byte, 1<<20)
	for {
		n, err := input.Read(buffer)
		output, rest, marked := bytes.Cut(buffer[:n], mark)
		for ; marked && len(rest) > 0; output, rest, marked = bytes.Cut(rest[1:], mark) {
			if rest[0] == jobIsOver {
				f.ReleaseReserves()
			}
			log.write(output)
			_, _ = answers.Write([]byte{'\n'}) // the agent may be gone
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
