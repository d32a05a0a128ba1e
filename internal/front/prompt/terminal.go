package prompt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/muesli/cancelreader"
	"golang.org/x/term"

	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// asking is held while a question is on the terminal.
var asking = make(chan struct{}, 1)

// OnTerminal asks one question on the process's terminal, whatever its standard streams are, and reads nothing after the answer.
// Questions take turns. It fails if there is no terminal, or the process is in its background.
func OnTerminal(ctx context.Context, question string, secret bool) (string, error) {
	select {
	case asking <- struct{}{}:
		defer func() { <-asking }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if !proc.InForeground() {
		return "", errors.New("there is no terminal to ask on")
	}
	in, err := os.OpenFile(terminalInput, os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	defer in.Close()
	out, err := os.OpenFile(terminalOutput, os.O_WRONLY, 0)
	if err != nil {
		return "", err
	}
	defer out.Close()
	answer, err := editLine(ctx, in, out, question, secret)
	if errors.Is(err, io.EOF) && ctx.Err() == nil {
		fmt.Fprintln(out)
		interrupt() // the terminal has not made a signal of Ctrl-C
	}
	return answer, err
}

func editLine(ctx context.Context, in, out *os.File, question string, secret bool) (string, error) {
	keys, err := cancelreader.NewReader(in)
	if err != nil {
		return "", err
	}
	defer keys.Close()
	defer context.AfterFunc(ctx, func() { keys.Cancel() })()
	before, err := term.MakeRaw(int(in.Fd()))
	if err != nil {
		return "", err
	}
	defer term.Restore(int(in.Fd()), before) //nolint:errcheck // nothing more could be done
	keepLineEnds(in)

	lastLine := strings.LastIndexByte(question, '\n') + 1
	fmt.Fprint(out, question[:lastLine])
	editor := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keys, out}, question[lastLine:]+" ")
	if width, height, err := term.GetSize(int(out.Fd())); err == nil && width > 0 {
		_ = editor.SetSize(width, height) // it only affects wrapping
	}
	if secret {
		return editor.ReadPassword(question[lastLine:] + " ")
	}
	return editor.ReadLine()
}
