package ledger

import (
	"database/sql"
	"encoding"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The dump is of the first release's ledger. It is never edited: a later schema adds another.
func TestTheFirstReleasesLedgerIsReadWhole(t *testing.T) {
	home := t.TempDir()
	old := must(connect(filepath.Join(home, fileName), ""))
	must(old.ExecContext(t.Context(), string(must(os.ReadFile("testdata/v1.sql")))))
	stored := map[string][]string{}
	for table, order := range map[string]string{"runs": "seq", "intents": "rowid", "claims": "rowid", "attempts": "rowid", "events": "seq"} {
		stored[table] = must(query(&Ledger{db: old}, func(rows *sql.Rows, text *string) error { return rows.Scan(text) }, "SELECT record FROM "+table+" ORDER BY "+order))
	}
	if err := old.Close(); err != nil {
		t.Fatal(err)
	}

	l, read := open(t, home), map[string][]any{}
	runs := must(l.After("", 10))
	for _, run := range runs {
		read["runs"] = append(read["runs"], joined(t, run.Run, run.Pool))
		read["intents"] = appendAll(read["intents"], must(l.Orders(run.ID)))
		read["claims"], read["events"] = appendAll(read["claims"], run.Pool.Tickets), appendAll(read["events"], must(l.Events(run.ID)))
		for _, a := range run.Attempts {
			read["attempts"] = append(read["attempts"], joined(t, a, run.LeaseOf(a)))
		}
	}
	for table, records := range stored {
		if len(records) == 0 || len(read[table]) != len(records) {
			t.Fatalf("%d of %d %s were read", len(read[table]), len(records), table)
		}
		for i, text := range records {
			if now := must(json.Marshal(read[table][i])); !keeps(decode(t, now), decode(t, []byte(text))) {
				t.Errorf("something is lost of\n%s\nin\n%s", text, now)
			}
		}
	}
	if last := runs[len(runs)-1]; !runs[0].Outcome.Succeeded() || !last.At(model.Running) || !reflect.DeepEqual(must(l.OpenIDs()), []string{last.ID}) {
		t.Errorf("the runs are %+v", runs)
	}
	if slots := must(l.LatestSlots()); len(slots) == 0 || slots[0].Lowest == 0 {
		t.Errorf("the history is %+v", slots)
	}
}

// joined puts two records together again that version 1 had as one, with the names that it had for their fields.
func joined(t *testing.T, records ...any) map[string]any {
	t.Helper()
	fields := map[string]any{}
	for _, record := range records {
		part, _ := decode(t, must(json.Marshal(record))).(map[string]any)
		if fields["state"] == "running" && part["state"] == "ready" {
			delete(part, "state")
		}
		maps.Copy(fields, part)
	}
	timer, _ := fields["timer"].(map[string]any)
	fields["guarded"], fields["guarded_until"], fields["backstop"], fields["own_timer"] = timer["may_be_set"], timer["until"], timer["behind_limit"], timer["users_own"]
	fields["phase"], fields["claim"], fields["release"], fields["looks"] = fields["state"], fields["ticket"], fields["delete"], fields["polls"]
	return fields
}

func appendAll[T any](to []any, items []T) []any {
	for _, item := range items {
		to = append(to, item)
	}
	return to
}

func decode(t *testing.T, data []byte) (value any) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// keeps reports whether decoded JSON has all that it had before. It may have gained fields.
func keeps(now, before any) bool {
	switch before := before.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range before {
			if name != "message" && !keeps(fields[name], value) { // that one is worded anew from the code
				return false
			}
		}
	case []any:
		items, _ := now.([]any)
		for i, item := range before {
			if i >= len(items) || !keeps(items[i], item) {
				return false
			}
		}
	default:
		return now == before
	}
	return true
}

func TestWhatANewerSnipeWroteIsRefused(t *testing.T) {
	home := testfiles.Tree{
		"runs/old/private.json": `{"version":1,"env":["A=b"],"notify":["url"],"script":"true"}`, "runs/new/private.json": `{"version":2,"env":{}}`,
	}.Write(t, t.TempDir())
	l := open(t, home)
	if got := must(l.LoadPrivate("old")); !reflect.DeepEqual(got, job.Private{Env: []string{"A=b"}, Notify: []string{"url"}, Script: "true"}) {
		t.Errorf("got %+v", got)
	}
	must(l.db.ExecContext(t.Context(), `PRAGMA user_version = 99`))
	_, privateErr := l.LoadPrivate("new")
	_, openErr := Open(home)
	_, peekErr := Peek(home, 1)
	for _, err := range []error{privateErr, openErr, peekErr} {
		if err == nil || !strings.Contains(err.Error(), "newer snipe") {
			t.Errorf("got %v", err)
		}
	}
}

// Without a tag, renaming a field loses what was stored. Of two with one name, encoding/json silently drops one or both.
func TestStoredFieldsHaveNamesOfTheirOwn(t *testing.T) {
	var check func(of reflect.Type, names map[string]bool)
	check = func(of reflect.Type, names map[string]bool) {
		switch kind := of.Kind(); {
		case of.Implements(reflect.TypeFor[json.Marshaler]()), of.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Map:
			check(of.Elem(), names)
		case kind == reflect.Struct:
			for field := range of.Fields() {
				switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
				case field.Anonymous && name == "":
					check(field.Type, names)
				case !field.IsExported() || name == "-":
				case name == "" || names[name]:
					t.Errorf("%v.%s is stored as %q", of, field.Name, name)
				default:
					if names[name] = true; field.Type != reflect.PointerTo(of) {
						check(field.Type, map[string]bool{})
					}
				}
			}
		}
	}
	for _, value := range []any{model.Run{}, model.Order{}, model.Ticket{}, model.Attempt{}, model.Lease{}, model.Pool{}, model.Machine{}, privateFile{}, protocol.Spec{}, protocol.Update{}, event.Verified{}} {
		check(reflect.TypeOf(value), map[string]bool{})
	}
}
