package notifier

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"time"
)

// command runs a program of the user's, with no shell between. Status 0 is a success.
var command = service{
	kind: "command", at: func(u *url.URL) bool { return u.Host == "" },

	send: func(ctx context.Context, t target, m Message) *Error {
		const tryLater = 75 // EX_TEMPFAIL
		cmd := exec.CommandContext(ctx, t.Command[0], t.Command[1:]...)
		cmd.Stdin, cmd.WaitDelay = strings.NewReader(m.Text+"\n"), time.Second
		cmd.Env = append(os.Environ(), "SNIPE_TEXT="+strings.ReplaceAll(m.Text, "\x00", ""), "SNIPE_PRIORITY="+string(m.Priority),
			"SNIPE_MESSAGE_ID="+m.ID, "SNIPE_EVENT="+string(m.Event))
		output, err := cmd.CombinedOutput()
		if err == nil || errors.Is(err, exec.ErrWaitDelay) { // ErrWaitDelay only means that it left a child running
			return nil
		}
		// A command that timed out is not repeated: it may have done its work, and would do it again.
		return &Error{Temporary: cmd.ProcessState.ExitCode() == tryLater || errors.Is(ctx.Err(), context.Canceled), reason: strings.TrimSpace(fmt.Sprintf("%v %s", err, output))}
	},
}
