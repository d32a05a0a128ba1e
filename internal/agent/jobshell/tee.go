package jobshell

import (
	"bytes"
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"sync/atomic"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/gpu-snipe/snipe/internal/agent/poll"
)

// tees are the streams of a foreground job.
type tees []*tee

// attach connects a command to this process's streams, with a copy of its output going to the log.
func (f *Foreground) attach(cmd *exec.Cmd, log *os.File) (tees, error) {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = f.Stdin, log, log
	if f.Stdout == nil {
		return nil, nil
	}
	out, err := newTee(f.Stdout, log)
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = out.in, out.in
	if sameFile(f.Stdout, f.Stderr) { // one stream keeps their order
		return tees{out}, nil
	}
	errs, err := newTee(f.Stderr, log)
	if err != nil {
		tees{out}.close()
		return nil, err
	}
	cmd.Stderr = errs.in
	return tees{out, errs}, nil
}

// flush waits until what has been written so far is shown.
func (all tees) flush() {
	for _, t := range all {
		t.flushing.Store(true)
		go func() { _, _ = t.in.Write(t.mark) }() // it may block behind a pager
		awaitShown(t.flushed)
	}
}

func (all tees) close() {
	for _, t := range all {
		_ = t.in.Close()
		<-t.done
	}
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// tee is a file whose writes reach both a stream and the log. If the stream is a terminal, so is the file.
type tee struct {
	in, out *os.File
	// mark is sent through the file while flushing is set: once it comes out, so has all before it.
	mark          []byte
	flushing      atomic.Bool
	flushed, done chan struct{}
}

func newTee(to, log *os.File) (t *tee, err error) {
	t = &tee{mark: []byte(rand.Text()), flushed: make(chan struct{}, 1), done: make(chan struct{})}
	if !term.IsTerminal(int(to.Fd())) {
		t.out, t.in, err = os.Pipe()
	} else {
		t.out, t.in, err = openTerminalLike(to)
	}
	if err == nil {
		go t.copy(io.MultiWriter(lenient{log}, to))
	}
	return t, err
}

// openTerminalLike returns the two ends of a pseudo-terminal that has a real one's size, and leaves the line ends to that.
func openTerminalLike(model *os.File) (out, in *os.File, err error) {
	out, in, err = pty.Open()
	if err == nil {
		// Best effort: if these fail, the terminal has the default settings.
		_ = pty.InheritSize(model, out)
		_, _ = term.MakeRaw(int(in.Fd()))
	}
	return out, in, err
}

func (t *tee) copy(to io.Writer) {
	defer close(t.done)
	defer func() { _ = t.out.Close() }() // if the reader has gone, the job learns of it as any command would: by SIGPIPE
	var held []byte
	for buffer := make([]byte, 32<<10); ; {
		n, readErr := t.out.Read(buffer)
		held = append(held, buffer[:n]...)
		marked := t.flushing.Load() && bytes.Contains(held, t.mark)
		if marked {
			held = bytes.Replace(held, t.mark, nil, 1)
			t.flushing.Store(false)
		} else if t.flushing.Load() && readErr == nil { // a part of the mark may be in it
			continue
		}
		_, err := to.Write(held)
		if err != nil || readErr != nil {
			return
		}
		held = held[:0]
		if marked {
			poll.Nudge(t.flushed)
		}
	}
}

// lenient keeps a full disk under the log from silencing the job.
type lenient struct{ io.Writer }

func (l lenient) Write(p []byte) (int, error) {
	_, _ = l.Writer.Write(p)
	return len(p), nil
}
