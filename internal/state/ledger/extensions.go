package ledger

import (
	"errors"
	"io/fs"
	"os"

	"github.com/gpu-snipe/snipe/internal/base/statefile"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Extensions carry a request to raise a run's limits to the process that drives it, and its answer back. A run has one at a time.
// Whoever removes the request's file has it, so it is either carried out once or withdrawn.
type Extensions struct {
	files Files
	run   string
}

// Extensions returns a run's.
func (l *Ledger) Extensions(run string) Extensions { return Extensions{l.Files(), run} }

// ExtensionAnswer says what the limits now are, or with Refused why they are as they were.
type ExtensionAnswer struct {
	Refused bool         `json:"refused,omitempty"`
	Message *msg.Message `json:"message"`
}

const extensionFormat = 1

type extensionFile struct {
	Version int             `json:"version"`
	Request job.Extension   `json:"request,omitzero"`
	Answer  ExtensionAnswer `json:"answer,omitzero"`
}

func (e Extensions) request() string { return e.files.path(e.run, "extend.json") }
func (e Extensions) answer() string  { return e.files.path(e.run, "extended.json") }

// Ask leaves a request.
func (e Extensions) Ask(request job.Extension) error {
	if err := os.Remove(e.answer()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return statefile.Write(e.request(), extensionFile{Version: extensionFormat, Request: request})
}

// Asked reports whether a request is waiting. It is cheap enough to poll.
func (e Extensions) Asked() bool {
	_, err := os.Stat(e.request())
	return err == nil
}

// Take removes the request, and reports false if there is none.
func (e Extensions) Take() (job.Extension, bool) {
	var file extensionFile
	err := statefile.Read(e.request(), extensionFormat, &file)
	return file.Request, os.Remove(e.request()) == nil && err == nil
}

// Reply leaves the answer.
func (e Extensions) Reply(answer ExtensionAnswer) error {
	return statefile.Write(e.answer(), extensionFile{Version: extensionFormat, Answer: answer})
}

// Answer reports false if there is none yet.
func (e Extensions) Answer() (ExtensionAnswer, bool) {
	var file extensionFile
	err := statefile.Read(e.answer(), extensionFormat, &file)
	return file.Answer, err == nil
}
