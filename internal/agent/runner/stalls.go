package runner

import (
	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// maxStalls is how many attempts in a row may reach a time limit without a new checkpoint.
const maxStalls = 3

// stalls ends a job that starts over after every time limit, and so would queue for ever.
// It goes by the job's own folder, because there need be no store.
type stalls struct {
	*attempt
	// progressed is set once the present attempt has written a checkpoint.
	progressed bool
}

// watch is called as the job starts, and returns what to call at its end. A folder that cannot be read counts as written.
func (s *stalls) watch() (ended func()) {
	if s.spec.Checkpoint == "" {
		return func() {}
	}
	source := s.sourceAt(s.spec.Checkpoint)
	before, _ := checkpoint.Fingerprint(source)
	return func() {
		after, err := checkpoint.Fingerprint(source)
		s.progressed = s.progressed || err != nil || after != before
	}
}

// judge counts the attempts in a row that reach a time limit without a new checkpoint.
// After maxStalls it changes the result so that the run ends.
func (s *stalls) judge(result *event.Finished) {
	progressed := s.progressed
	s.progressed = false
	savesUnseen := s.spec.Checkpoint == "" && s.spec.DoneFile != ""
	if result.Ending != event.TimeLimit || progressed || savesUnseen {
		return
	}
	if result.Stalls = s.earlier() + 1; result.Stalls >= maxStalls {
		result.Ending, result.Limit = event.Limited, msg.NoProgress.With("count", result.Stalls)
	}
}

// earlier returns the count at the last time limit, which may have come under an earlier ticket.
func (s *stalls) earlier() int {
	count := s.spec.Shared.Stalls
	for _, record := range s.folder.Records() {
		if end, ok := record.Event.Body.(*event.Finished); ok && end.Ending == event.TimeLimit {
			count = end.Stalls
		}
	}
	return count
}
