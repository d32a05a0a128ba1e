// Package prompt reads answers from a terminal or a pipe.
package prompt

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/gpu-snipe/snipe/internal/base/textfile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	longestAnswer = 64 << 10
	// pasteGap tells a line break within a paste from the Enter key: after that, nothing more comes.
	pasteGap = 200 * time.Millisecond

	ctrlC, ctrlD, ctrlU, escape, rubOut = 3, 4, 21, 27, 127
)

// Reader takes all that comes in from then on, so a process has one.
type Reader struct {
	// Terminal is set if a person is there to be asked again.
	Terminal bool

	fd   int
	out  io.Writer
	keys chan byte
}

// New returns a Reader that puts its questions to out.
func New(in *os.File, out io.Writer) *Reader {
	r := newReader(in, out)
	r.fd = int(in.Fd())
	r.Terminal = term.IsTerminal(r.fd)
	return r
}

func newReader(in io.Reader, out io.Writer) *Reader {
	r := &Reader{out: out, keys: make(chan byte)}
	go func() {
		defer close(r.keys)
		buffered := bufio.NewReader(in)
		for key, err := buffered.ReadByte(); err == nil; key, err = buffered.ReadByte() {
			r.keys <- key
		}
	}()
	return r
}

// Line asks for a line. Once the input has ended, every answer is empty.
func (r *Reader) Line(ctx context.Context, question string) (string, error) {
	fmt.Fprint(r.out, question, " ")
	if !r.Terminal {
		defer fmt.Fprintln(r.out)
	}
	line, err := r.collect(ctx, func(key byte) bool { return key == '\n' })
	return strings.TrimSpace(textfile.Decode([]byte(line))), err
}

// Rest returns all that is left in a pipe. That may be a file which PowerShell wrote as UTF-16.
func (r *Reader) Rest(ctx context.Context) (string, error) {
	rest, err := r.collect(ctx, func(byte) bool { return false })
	return textfile.Decode([]byte(rest)), err
}

// Secret is Line without echo. On a terminal it takes a paste of any length, with its line breaks.
func (r *Reader) Secret(ctx context.Context, question string) (string, error) {
	if !r.Terminal {
		return r.Line(ctx, question)
	}
	// Left to itself, a terminal cuts a line off: on macOS at 1,024 bytes.
	before, err := term.MakeRaw(r.fd)
	if err != nil {
		return "", err
	}
	fmt.Fprint(r.out, ansi.SetModeBracketedPaste, question, " ")
	secret, err := r.typed(ctx)
	err = errors.Join(err, term.Restore(r.fd, before))
	fmt.Fprintln(r.out, ansi.ResetModeBracketedPaste)
	return strings.TrimSpace(secret), err
}

// collect reads up to a byte that is the last, and includes it.
func (r *Reader) collect(ctx context.Context, last func(byte) bool) (string, error) {
	for text := []byte{}; len(text) <= longestAnswer; {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case key, open := <-r.keys:
			if !open {
				return string(text), nil
			}
			text = append(text, key)
			if last(key) {
				return string(text), nil
			}
		}
	}
	return "", msg.AnswerTooLong.With("size", longestAnswer)
}

// typed reads a line from a raw terminal, with the few editing keys that someone needs who cannot see it.
func (r *Reader) typed(ctx context.Context) (string, error) {
	var text []byte
	var entered <-chan time.Time
	for pasting := false; len(text) <= longestAnswer; {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-entered:
			return string(text), nil
		case key, open := <-r.keys:
			entered = nil
			switch {
			case !open, key == ctrlD:
				return string(text), nil
			case key == ctrlC:
				return "", context.Canceled
			case key == ctrlU:
				text = nil
			case key == rubOut, key == '\b':
				text = text[:max(len(text)-1, 0)]
			case key == escape:
				sequence := r.sequence(ctx)
				pasting = sequence == ansi.BracketedPasteStart || pasting && sequence != ansi.BracketedPasteEnd
			case (key == '\r' || key == '\n') && !pasting:
				text, entered = append(text, '\n'), time.After(pasteGap)
			default:
				text = append(text, key)
			}
		}
	}
	return "", msg.AnswerTooLong.With("size", longestAnswer)
}

// sequence reads what follows an escape: a paste's bracket, or a key such as an arrow.
func (r *Reader) sequence(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, pasteGap)
	defer cancel()
	// The Esc key alone is followed by nothing, so this may time out.
	rest, _ := r.collect(ctx, func(key byte) bool { return key >= '@' && key != '[' && key != 'O' })
	return "\x1b" + rest
}
