package pool

import (
	"context"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/msg"
)

func TestANoteAboutThisComputersAgentIsGivenOnce(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.env.PrepareAgent = func(context.Context) (*msg.Message, error) {
			return msg.AgentNeedsGlibc.With("platform", "glibc 2.34"), nil
		}
		for range 2 {
			w.snipe(0, "--type 4090 -- train 1")
		}
		if count := strings.Count(w.transcript(), "glibc"); count != 1 {
			w.Errorf("it was given %d times", count)
		}
	})
}
