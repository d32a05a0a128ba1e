// Package released has state folders that the first release wrote, each caught in another state,
// together with what that release reported of them and did with them. testdata/generator/generate makes them.
package released

import (
	"context"
	"database/sql"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite" // the database/sql driver
)

//go:embed testdata/schema.sql
var schema string

//go:embed testdata/states
var committed embed.FS

// Folder stands in a snapshot for the folder that has the configuration and the state folder.
const Folder = "/world"

// Snapshot is the released program's world just after a write to its ledger.
type Snapshot struct {
	// Story is the release's own test in which it was taken.
	Story string    `json:"story"`
	Now   time.Time `json:"now"`
	// Rows are INSERT statements. They are kept in a file of their own.
	Rows string `json:"-"`
	// Files are the configuration, the state folder's other files, and the agents' folders on the machines.
	Files   map[string]string `json:"files"`
	Markets Markets           `json:"markets"`
	// Servers are the hosts of the account lab.
	Servers []string `json:"servers,omitempty"`

	// Statuses are the runs of `snipe status --json`, and Costs the rows of `snipe cost` by each grouping.
	Statuses []json.RawMessage          `json:"statuses"`
	Costs    map[string]json.RawMessage `json:"costs"`
	Resumed  Resumed                    `json:"resumed"`
}

// Resumed is what came of resuming each open run for at most [ResumeTime], on [Markets.Open].
type Resumed struct {
	// Orders counts the new orders that were not refused.
	Orders int `json:"orders"`
	// Billing counts the instances that are on afterwards.
	Billing int `json:"billing"`
}

// ResumeTime is by the virtual clock.
const ResumeTime = 30 * time.Minute

// Each runs a subtest for every snapshot: the committed ones, or those in the folder SNIPE_SNAPSHOTS.
func Each(t *testing.T, test func(*testing.T, Snapshot)) {
	t.Helper()
	names, err := fs.Glob(folder(), "*.json")
	if err != nil || len(names) == 0 {
		t.Fatalf("no snapshots: %v", err)
	}
	for _, name := range names {
		name = strings.TrimSuffix(name, ".json")
		t.Run(name, func(t *testing.T) { test(t, Named(t, name)) })
	}
}

// Named returns one snapshot.
func Named(t *testing.T, name string) (s Snapshot) {
	t.Helper()
	description, readErr := fs.ReadFile(folder(), name+".json")
	rows, rowsErr := fs.ReadFile(folder(), name+".sql")
	if err := errors.Join(readErr, rowsErr, json.Unmarshal(description, &s)); err != nil {
		t.Fatal(err)
	}
	s.Rows = string(rows)
	return s
}

func folder() fs.FS {
	if dir := os.Getenv("SNIPE_SNAPSHOTS"); dir != "" {
		return os.DirFS(dir)
	}
	states, _ := fs.Sub(committed, "testdata/states") // the name is valid
	return states
}

// Restore writes config.yaml and the state folder into dir, in place of any that are there, and returns the state folder.
func (s Snapshot) Restore(t *testing.T, dir string) (home string) {
	t.Helper()
	home = filepath.Join(dir, "state")
	err := errors.Join(os.RemoveAll(home), os.MkdirAll(home, 0o700))
	for name, content := range s.Files {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(Relocate(content, dir)), 0o600))
	}
	if err = errors.Join(err, writeLedger(filepath.Join(home, "ledger.db"), Relocate(s.Rows, dir))); err != nil {
		t.Fatal(err)
	}
	return home
}

// Relocate puts dir in place of [Folder] in a snapshot's text.
func Relocate(text, dir string) string {
	return strings.ReplaceAll(text, Folder, filepath.ToSlash(dir))
}

func writeLedger(path, rows string) error {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return err
	}
	_, err = db.ExecContext(context.Background(), "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; BEGIN;"+schema+rows+"COMMIT;")
	return errors.Join(err, db.Close())
}
