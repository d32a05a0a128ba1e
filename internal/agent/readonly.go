package agent

import (
	"context"
	"encoding/json"
	"io"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
)

// ReadOnly returns a link that refuses every call which would start, stop or steer anything.
// It lets shell lines through, because a scheduler is asked about a job with one.
func ReadOnly(link Link) Link { return readOnly{link} }

type readOnly struct{ Link }

func (r readOnly) Call(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	var c protocol.Call
	if err := json.Unmarshal([]byte(args[1]), &c); err != nil {
		return err
	}
	switch v := protocol.Verb(args[0]); {
	case v == protocol.VerbHello, v == protocol.VerbReport, v == protocol.VerbPack, v == protocol.VerbSurvey, v == protocol.VerbExec, (v == protocol.VerbFollow || v == protocol.VerbTidy || v == protocol.VerbHandOut) && c.Peek:
		return r.Link.Call(ctx, args, stdin, stdout)
	}
	return &CallError{Detail: "a read-only connection does not take the call " + args[0]}
}
