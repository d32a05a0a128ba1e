package agent

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// shutdownTime is how long a machine may take to go after it was told to.
	shutdownTime  = time.Minute
	shutdownTries = 3
)

// superseded reports whether a later attempt's agent has been started on this machine. The bill is then its concern.
func (a *agent) superseded() bool {
	return slices.ContainsFunc(a.folder.siblings(), func(other folder) bool { return !slices.Contains(a.earlier, other) })
}

// shutDown returns only if the machine cannot be stopped from here, or is no longer this agent's to stop.
// A market that does not answer now may do so later, so it goes on trying after it has told the chat.
func (a *agent) shutDown(ctx context.Context) {
	problem := "the machine is still on"
	for try := 1; a.spec.CanStop() && ctx.Err() == nil && !a.superseded(); try++ {
		wait, cancel := context.WithTimeout(ctx, shutdownTime)
		if err := a.askToStop(wait); err != nil {
			problem = err.Error()
		}
		<-wait.Done() // if that works, this process does not get past here
		if cancel(); try == shutdownTries && ctx.Err() == nil {
			a.tell(a.emit(&event.Billing{Instance: a.spec.Instance, Reason: msg.StillBilling.With("instance", a.spec.Instance, "run", a.spec.Origin.RunID, "detail", problem)}))
		}
		if try >= shutdownTries && (a.spec.Shutdown != "" || a.ownerCame()) {
			return
		}
	}
}

// shutDownSaying tells the chat why, but does not let the bill wait for a slow one.
func (a *agent) shutDownSaying(ctx context.Context, why event.Event) {
	told := make(chan struct{})
	a.background.Go(func() {
		defer close(told)
		a.tell(why)
	})
	select {
	case <-told:
	case <-time.After(linger):
	}
	a.shutDown(ctx)
}

func (a *agent) askToStop(ctx context.Context) error {
	if a.spec.Shutdown != "" {
		return a.Shell(ctx, a.spec.Shutdown)
	}
	recall := a.spec.Recall
	key := a.Getenv(recall.KeyEnv)
	if key == "" {
		data, err := os.ReadFile(filepath.Join(a.Home, recall.KeyFile))
		if key = strings.TrimSpace(string(data)); key == "" {
			return fmt.Errorf("the machine has no key of its own: %w", cmp.Or(err, io.EOF))
		}
	}
	request, err := http.NewRequestWithContext(ctx, recall.Method, recall.URL, strings.NewReader(recall.Body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+key)
	request.Header.Set("Content-Type", "application/json")
	reply, err := cmp.Or(a.Transport, http.DefaultTransport).RoundTrip(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("the market answered HTTP %d", reply.StatusCode)
	}
	return nil
}
