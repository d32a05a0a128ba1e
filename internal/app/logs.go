package app

import (
	"github.com/charmbracelet/x/ansi"

	"context"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/joblog"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/engine/sweep"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// LogsRequest asks for a job's output.
type LogsRequest struct {
	Run string
	// Follow goes on until the job ends.
	Follow bool
	// Tail, unless it is nil, is how many of the lines so far to show.
	Tail *int
}

// Logs shows a job's output, as events. After following it, it returns the job's exit status.
func (s *Service) Logs(ctx context.Context, request LogsRequest) (int, error) {
	shown := s
	if request.Tail != nil {
		skip, err := s.bytesBeforeTail(ctx, request.Run, *request.Tail)
		if err != nil {
			return 0, err
		}
		shown = s.Showing(skippingOutput(skip, s.env.Show))
	}
	if err := shown.showLogs(ctx, request.Run, request.Follow); err != nil || !request.Follow {
		return 0, err
	}
	return s.Wait(ctx, request.Run)
}

// bytesBeforeTail returns how much of the output comes before its last lines.
func (s *Service) bytesBeforeTail(ctx context.Context, ref string, lines int) (int, error) {
	starts, read := []int{0}, 0 // where the latest lines begin
	counting := s.Showing(func(e event.Event) {
		if log, isOutput := e.Body.(*event.Log); isOutput {
			for line := range strings.Lines(log.Output) {
				if read += len(line); strings.HasSuffix(line, "\n") {
					starts = append(starts[max(len(starts)-lines, 0):], read)
				}
			}
		}
	})
	counting.say = func(*msg.Message) {}
	err := counting.showLogs(ctx, ref, false)
	if starts[len(starts)-1] < read { // the last line has no end
		starts = append(starts, read)
	}
	return starts[max(len(starts)-1-lines, 0)], err
}

func skippingOutput(bytes int, show func(event.Event)) func(event.Event) {
	return func(e event.Event) {
		if log, isOutput := e.Body.(*event.Log); isOutput {
			skipped := min(bytes, len(log.Output))
			if bytes -= skipped; skipped == len(log.Output) {
				return
			}
			e.Body = &event.Log{Output: log.Output[skipped:]}
		}
		show(e)
	}
}

func (s *Service) showLogs(ctx context.Context, ref string, follow bool) error {
	found, trial, err := sweep.Find(s.env.Ledger, ref)
	switch {
	case err != nil:
		return err
	case trial != nil:
		return sweep.Logs(ctx, s.env, found, trial.ID, follow)
	case found != nil:
		s.say(msg.LogsOfTrials.With("name", found.Name))
	}
	return pool.Logs(ctx, s.env, ref, follow)
}

// LogTail returns the end of this computer's copy of a run's output, across its attempts, as a terminal would show its last size bytes.
// cut is set if its beginning is left out.
func (r *Records) LogTail(ref string, size int) (text string, cut bool, err error) {
	output, cut, err := r.rawLogTail(ref, size)
	text = string(output)
	if _, rest, _ := strings.Cut(text, "\n"); cut && rest != "" {
		text = rest
	}
	return asOnScreen(text), cut, err
}

// LastLines is [Records.LogTail] for at most that many lines.
func (r *Records) LastLines(ref string, count int) (text string, cut bool, err error) {
	text, cut, err = r.LogTail(ref, 256<<10)
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	return strings.Join(lines[max(len(lines)-count, 0):], "\n"), cut || len(lines) > count, err
}

// asOnScreen keeps only the latest drawing of a progress bar, and drops colours and other escapes.
func asOnScreen(output string) string {
	lines := strings.Split(strings.ToValidUTF8(output, "\uFFFD"), "\n")
	for i, line := range lines {
		line = strings.TrimRight(ansi.Strip(line), "\r")
		lines[i] = msg.Plain(line[strings.LastIndexByte(line, '\r')+1:])
	}
	return strings.Join(lines, "\n")
}

func (r *Records) rawLogTail(ref string, size int) (output []byte, cut bool, err error) {
	run, err := r.ledger.Find(ref)
	if err != nil {
		return nil, false, err
	}
	for _, folder := range slices.Backward(logFolders(run)) {
		part, cut, err := joblog.Log(r.ledger.Files().LogPath(run.ID, folder)).Tail(int64(size - len(output)))
		output = append(part, output...)
		if cut || err != nil {
			return output, cut, err
		}
	}
	return output, false, nil
}

// logFolders names a run's logs, oldest first. The attempts of one queue ticket share a log.
func logFolders(run *model.State) (folders []string) {
	for _, attempt := range run.Attempts {
		if folder := run.Folder(attempt); !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}
