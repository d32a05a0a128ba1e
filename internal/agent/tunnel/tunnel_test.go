package tunnel

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// sleeper is a link that answers until a time, and then says nothing, as one does that a laptop has slept through.
type sleeper struct{ until time.Time }

func (s sleeper) Call(ctx context.Context, _ []string, _ io.Reader, stdout io.Writer) error {
	if time.Now().After(s.until) {
		<-ctx.Done()
		return ctx.Err()
	}
	_, err := io.WriteString(stdout, "{}")
	return err
}

func (sleeper) Close() error { return nil }

func TestASilentConnectionIsReplacedOnceTheNetworkIsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, off := time.Now(), errors.New("the machine is off")
		session := func(until time.Duration) Session {
			return Session{Client: agent.Client{Link: sleeper{began.Add(until)}}}
		}
		var said []string
		var at []time.Duration
		err := Tunnel{
			Connect: func(context.Context) (Session, error) {
				switch since := time.Since(began); {
				case since < 2*time.Hour:
					return Session{}, errors.New("the network is down")
				case since < 3*time.Hour:
					return session(3 * time.Hour), nil
				}
				return Session{}, off
			},
			Permanent: func(err error) bool { return errors.Is(err, off) },
			Say: func(m *msg.Message) {
				said, at = append(said, m.Code), append(at, time.Since(began).Truncate(time.Minute))
			},
		}.Run(t.Context(), session(time.Hour))
		if !errors.Is(err, off) || !slices.Equal(said, []string{"tunnel_broken", "tunnel_back", "tunnel_broken"}) ||
			!slices.Equal(at, []time.Duration{time.Hour, 2 * time.Hour, 3 * time.Hour}) {
			t.Errorf("said %q at %v, and ended with %v", said, at, err)
		}
	})
}

func TestForwardsAreWrittenAsForSSH(t *testing.T) {
	for text, want := range map[string]Forward{
		"8888": {8888, "localhost:8888"}, "1:node2:80": {1, "node2:80"}, "localhost:1:[::1]:80": {1, "[::1]:80"},
		"": {}, "0": {}, "70000": {}, "1:2": {}, "1:a:70000": {}, "0.0.0.0:1:a:2": {}, "*:1:a:2": {},
	} {
		if got, err := ParseForward(text); got != want || (err == nil) != (want != Forward{}) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}
