package hunt

import (
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// skippedParts are the zones, pools and pages that a watch's polls have left out. The user hears of each once.
type skippedParts struct {
	seen   map[string]bool
	unsaid []provider.Skipped
}

func (s *skippedParts) note(parts ...provider.Skipped) {
	for _, skipped := range parts {
		if s.seen == nil {
			s.seen = map[string]bool{}
		}
		if !s.seen[skipped.Part] {
			s.seen[skipped.Part], s.unsaid = true, append(s.unsaid, skipped)
		}
	}
}

// Warnings returns what the user has yet to hear of the parts of the market that could not be read.
func (w *Watch) Warnings() (warnings []*msg.Message) {
	for _, skipped := range w.skipped.unsaid {
		warnings = append(warnings, msg.PartSkipped.With("account", w.Account.Name, "part", skipped.Part, "detail", skipped.Detail))
	}
	w.skipped.unsaid = nil
	return warnings
}
