package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	// shutdownTime is how long a machine may take to go after it was told to.
	shutdownTime  = time.Minute
	shutdownTries = 3
)

// superseded reports whether a later attempt's agent has been started on this machine. The bill is then its concern.
func (a *agent) superseded() bool {
	return slices.ContainsFunc(a.folder.Siblings(), func(other protocol.Folder) bool { return !slices.Contains(a.earlier, other) })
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
	key := a.ownKey(recall)
	if key == "" {
		return errors.New("the machine has no key of its own")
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

// ownKey finds the key that the market gave this machine, or returns "".
func (a *agent) ownKey(recall *provider.Call) string {
	key := a.Getenv(recall.KeyEnv)
	if key == "" && recall.KeyFile != "" {
		data, _ := os.ReadFile(filepath.Join(a.Home, recall.KeyFile)) // then there is none there
		key = strings.TrimSpace(string(data))
	}
	for _, path := range recall.EnvFiles {
		data, _ := os.ReadFile(filepath.Join(a.RootDir, path))
		key = cmp.Or(key, variableIn(string(data), recall.KeyEnv))
	}
	return key
}

// variableIn reads a plain value from a process's environment, or from a script that exports it.
func variableIn(listing, name string) string {
	for entry := range strings.FieldsFuncSeq(listing, func(r rune) bool { return r == 0 || r == '\n' }) {
		if value, ok := strings.CutPrefix(strings.TrimPrefix(entry, "export "), name+"="); ok {
			return strings.Trim(value, `"'`)
		}
	}
	return ""
}
