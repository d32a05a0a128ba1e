package lab

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// entryFormat changes only if an older snipe, which a colleague may run, would misread a ticket. New fields need no change.
	// Every format keeps `format` and `keeper`, and the lock.
	entryFormat  = 1
	ticketSuffix = ".ticket"
	// asleepAfter is how long a waiter may go without polling before it is passed over. It may be suspended.
	asleepAfter = time.Minute
)

// Machine is this computer as a shared server.
//
// Its queue is a folder that all may write to, with the sticky bit. Each request is one file there,
// written only by its owner and only while the folder itself is locked.
type Machine struct {
	Dir, PolicyFile string
	Now             clock.Clock
	Read            func(ctx context.Context, withProcesses bool) (gpu.Reading, error)
	// Attended reports whether someone is logged in or keeps the processors busy. It is nil where that cannot be told.
	Attended func(context.Context) bool
}

// Usual returns the machine's usual places, which the environment can move.
func Usual(getenv func(string) string) Machine {
	return Machine{
		Dir: cmp.Or(getenv("SNIPE_QUEUE"), "/var/tmp/snipe"), PolicyFile: cmp.Or(getenv("SNIPE_POLICY"), "/etc/snipe/policy.yaml"),
		Attended: attended,
	}
}

// locked runs do while nobody else reads or changes the queue.
func (m Machine) locked(ctx context.Context, do func() error) error {
	if err := os.Mkdir(m.Dir, 0o777); err == nil {
		if err := os.Chmod(m.Dir, 0o777|fs.ModeSticky); err != nil {
			return err
		}
	}
	dir, err := os.Open(m.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	for pause := time.Millisecond; ; pause = min(2*pause, 20*time.Millisecond) {
		locked, err := proc.TryLock(dir, true)
		if err != nil {
			return err
		} else if locked {
			return do()
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// stored is a ticket's file.
type stored struct {
	Entry
	path    string
	touched time.Time
	alive   bool
}

// tickets reads every ticket, dead ones too. Whatever else people have put in the folder is passed over.
func (m Machine) tickets() ([]stored, error) {
	files, err := os.ReadDir(m.Dir)
	var all []stored
	for _, file := range files {
		if strings.HasSuffix(file.Name(), ticketSuffix) && file.Type().IsRegular() {
			if ticket, ok := readTicket(filepath.Join(m.Dir, file.Name())); ok {
				all = append(all, ticket)
			}
		}
	}
	return all, err
}

func readTicket(path string) (stored, bool) {
	file, err := os.OpenFile(path, os.O_RDONLY|proc.NoFollow, 0)
	if err != nil {
		return stored{}, false
	}
	defer file.Close()
	ticket := stored{path: path}
	info, err := file.Stat()
	if err != nil || json.NewDecoder(io.LimitReader(file, 64<<10)).Decode(&ticket.Entry) != nil && ticket.Format <= entryFormat {
		return stored{}, false
	}
	ticket.User, ticket.touched = userName(proc.Owner(info)), info.ModTime()
	if keeper := ticket.Keeper; keeper != nil {
		p, found := proc.Find(keeper.PID)
		runs, hidden := found && p.Started == keeper.Started, !found && proc.Hidden(keeper.PID)
		ticket.alive = runs || hidden
	} else {
		free, err := proc.TryLock(file, false)
		ticket.alive = !free && err == nil
	}
	return ticket, true
}

// entries returns the live requests, and clears this user's dead ones away.
func (m Machine) entries() ([]Entry, error) {
	tickets, err := m.tickets()
	var entries []Entry
	for _, ticket := range tickets {
		switch {
		case ticket.Format > entryFormat:
			if ticket.alive { // it may hold any card
				return nil, msg.OtherVersion.With("version", entryFormat)
			}
		case !ticket.alive && ticket.User == userName(os.Getuid()):
			m.retire(ticket.Entry, ticket.path, ticket.touched)
		case ticket.alive && (len(ticket.Cards) > 0 || m.Now().Sub(ticket.touched) < asleepAfter):
			entries = append(entries, ticket.Entry)
		}
	}
	return entries, err
}

// retire moves a reservation from the queue to the record of use.
func (m Machine) retire(e Entry, path string, end time.Time) {
	if os.Remove(path) == nil {
		_ = m.record(e.spans(end)) // nothing depends on the record of use
	}
}

var userNames sync.Map

// userName returns a user's login name, or the id if it has none.
func userName(uid int) string {
	name, known := userNames.Load(uid)
	if !known {
		name = strconv.Itoa(uid)
		if uid >= 0 {
			if u, err := user.LookupId(strconv.Itoa(uid)); err == nil {
				name = u.Username
			}
		}
		userNames.Store(uid, name)
	}
	text, _ := name.(string)
	return text
}

// ticket is this process's own entry.
type ticket struct {
	Entry
	file *os.File
}

func (m Machine) join(ctx context.Context, label string, want gpu.Want) (*ticket, error) {
	t := &ticket{Entry: Entry{Format: entryFormat, Label: label, Want: want, Since: m.Now(), PID: os.Getpid(), User: userName(os.Getuid())}}
	return t, m.locked(ctx, func() error {
		others, err := m.tickets()
		if err != nil {
			return err
		}
		for _, other := range others {
			t.Place = max(t.Place, other.Place+1)
		}
		t.file, err = os.OpenFile(filepath.Join(m.Dir, rand.Text()+ticketSuffix), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
		if err != nil {
			return err
		}
		_, err = proc.TryLock(t.file, true)
		err = errors.Join(err, t.file.Chmod(0o644), t.write(m.Now()))
		if err != nil {
			return errors.Join(err, os.Remove(t.file.Name()), t.file.Close())
		}
		return nil
	})
}

// write never truncates: an entry only grows, and a full disk must not empty a reservation.
func (t *ticket) write(now time.Time) error {
	data, err := json.Marshal(t.Entry)
	if err == nil {
		_, err = t.file.WriteAt(data, 0)
	}
	return errors.Join(err, t.touch(now))
}

func (t *ticket) touch(now time.Time) error { return os.Chtimes(t.file.Name(), now, now) }
