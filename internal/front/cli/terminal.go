package cli

import (
	"bufio"
	"cmp"
	"context"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/front/prompt"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// terminalWidth returns what measures a terminal, or nil if file is not a terminal that understands escape sequences.
func terminalWidth(file *os.File) func() int {
	fd := int(file.Fd())
	if !term.IsTerminal(fd) || os.Getenv("TERM") == "dumb" || !enableEscapes(file) {
		return nil
	}
	return func() int {
		width, _, _ := term.GetSize(fd)
		return cmp.Or(width, 80)
	}
}

func colorWanted() bool { return os.Getenv("NO_COLOR") == "" }

func (s *session) confirm(ctx context.Context, question *msg.Message) bool {
	s.printer.Prompt(question)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // an error counts as no
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-answer:
		return word == "y" || word == "yes" || word == "是"
	case <-ctx.Done():
		return false
	}
}

// askForLogin asks on the terminal itself, as ssh does, so that it works with the streams redirected.
func (s *session) askForLogin(ctx context.Context, p app.LoginPrompt) (string, error) {
	defer s.printer.HideStatus()()
	return prompt.OnTerminal(ctx, msg.SSHSays.With("host", p.Host, "text", p.Text).In(s.printer.Lang), p.Secret)
}
