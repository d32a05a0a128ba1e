package guard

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

	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/provider"
)

// callTimeout leaves time for a fallback after a call that hangs.
const callTimeout = ShutdownTime / 2

var errStillOn = errors.New("the machine is still on")

// offSwitch is a way to stop this machine.
type offSwitch struct {
	host.System
	protocol.Power
	// mayErase allows the calls that delete the disks.
	mayErase bool
}

// calls returns the market's calls in the order in which they are tried, without those that are not allowed.
func (o offSwitch) calls() (calls []*provider.Call) {
	for call := o.Recall; call != nil && o.Shutdown == ""; call = call.Fallback {
		if o.mayErase || !call.Erases {
			calls = append(calls, call)
		}
	}
	return calls
}

// erasing returns the switch with deleting allowed, and reports whether that gives it another call.
func (o offSwitch) erasing() (offSwitch, bool) {
	o.mayErase = true
	return o, slices.ContainsFunc(o.calls(), func(call *provider.Call) bool { return call.Erases })
}

// press returns only if the machine is still on a while later, with the reason.
func (o offSwitch) press(ctx context.Context) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	pause, cancel := context.WithTimeout(ctx, ShutdownTime)
	defer cancel()
	var err error
	if o.Shutdown != "" {
		err = o.Shell(pause, o.Shutdown)
	} else {
		err = o.askMarket(ctx)
	}
	<-pause.Done()
	return cmp.Or(err, errStillOn)
}

// askMarket goes on to the next call at once after a refusal. A call that was accepted gets its time to work.
func (o offSwitch) askMarket(ctx context.Context) (problem error) {
	key := o.ownKey(o.Recall)
	if key == "" {
		return errors.New("the machine has no key of its own")
	}
	for _, call := range o.calls() {
		err := o.send(ctx, call, key)
		if err == nil {
			err = cmp.Or(clock.Sleep(ctx, ShutdownTime), errStillOn)
		}
		if problem = cmp.Or(problem, err); ctx.Err() != nil {
			break
		}
	}
	return problem
}

func (o offSwitch) send(ctx context.Context, call *provider.Call, key string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, call.Method, call.URL, strings.NewReader(call.Body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+key)
	request.Header.Set("Content-Type", "application/json")
	reply, err := cmp.Or(o.Transport, http.DefaultTransport).RoundTrip(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the market answered HTTP %d", reply.StatusCode)
	}
	return nil
}

// ownKey finds the key that the market gave this machine, or returns "".
func (o offSwitch) ownKey(recall *provider.Call) string {
	key := o.Getenv(recall.KeyEnv)
	if key == "" && recall.KeyFile != "" {
		data, _ := os.ReadFile(filepath.Join(o.Home, recall.KeyFile)) // without the file there is no key in it
		key = strings.TrimSpace(string(data))
	}
	for _, path := range recall.EnvFiles {
		data, _ := os.ReadFile(filepath.Join(o.RootDir, path))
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
