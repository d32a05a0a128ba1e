package chat

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"

	"github.com/gpu-snipe/snipe/internal/base/statefile"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/notifier"
)

const outboxFormat = 1

type outboxFile struct {
	Version int `json:"version"`
	backlog
}

// outbox keeps a channel's backlog in a file that all of the user's processes share, and in memory if it cannot.
type outbox struct {
	// owner marks the letters that came through this sender.
	owner string
	path  string

	mu sync.Mutex
	// memory never has a copy of the file's letters, or on a full disk every sender would deliver them.
	memory backlog
}

// openOutbox names the file after the channel's address, so that two names for one robot share its quota.
func openOutbox(dir string, config notifier.Config) *outbox {
	o := &outbox{owner: rand.Text()}
	if dir != "" {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q", append([]string{config.URL, config.Secret, config.To}, config.Command...)))
		o.path = filepath.Join(dir, fmt.Sprintf("%x.json", sum[:12]))
	}
	return o
}

// update changes the backlog, and reports whether it will outlast this process. If not, change may have been called twice.
func (o *outbox) update(change func(*backlog)) (durable bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.path != "" && len(o.memory.Letters) == 0 && o.updateFile(change) == nil {
		return true
	}
	change(&o.memory)
	return false
}

func (o *outbox) updateFile(change func(*backlog)) error {
	lock := flock.New(o.path + ".lock")
	if err := errors.Join(os.MkdirAll(filepath.Dir(o.path), 0o700), lock.Lock()); err != nil {
		return err
	}
	defer lock.Close()
	file, err := o.read()
	if err != nil {
		return err
	}
	before, _ := json.Marshal(file) // cannot fail: it has just been decoded
	change(&file.backlog)
	if after, err := json.Marshal(file); err != nil || bytes.Equal(before, after) {
		return err
	}
	return statefile.Write(o.path, file)
}

// read takes a file that is missing or damaged for empty. It fails only on a newer snipe's.
func (o *outbox) read() (outboxFile, error) {
	var file outboxFile
	switch err := statefile.Read(o.path, outboxFormat, &file); {
	case msg.NewerStateFile.Is(err):
		return file, err
	case err != nil:
		file = outboxFile{Version: outboxFormat}
	}
	return file, nil
}
