package ledger

import (
	"cmp"
	"database/sql"
	"encoding"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/testkit/released"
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
	old := connect(filepath.Join(home, fileName), "")
	must(old.ExecContext(t.Context(), string(must(os.ReadFile("testdata/v1.sql")))))
	if err := old.Close(); err != nil {
		t.Fatal(err)
	}
	l := upgradeWhole(t, home)
	runs := must(l.After("", 10))
	if last := runs[len(runs)-1]; !runs[0].Outcome.Succeeded() || !last.At(model.Running) || !reflect.DeepEqual(must(l.OpenIDs()), []string{last.ID}) {
		t.Errorf("the runs are %+v", runs)
	}
	if slots := must(l.History().LatestSlots()); len(slots) == 0 || slots[0].Lowest == 0 {
		t.Errorf("the history is %+v", slots)
	}
}

func TestEveryStateOfTheFirstReleaseIsReadWhole(t *testing.T) {
	released.Each(t, func(t *testing.T, s released.Snapshot) {
		l := upgradeWhole(t, s.Restore(t, t.TempDir()))
		for _, run := range must(l.All()) {
			must(l.Files().LoadPrivate(run.ID))
			for _, e := range must(l.Events(run.ID)) {
				if text := e.Body.Text(msg.Chinese); unworded.MatchString(text) {
					t.Errorf("an event reads %q", text)
				}
			}
		}
	})
}

// unworded is a message that the catalogue lacks, or a field that the message lacks.
var unworded = regexp.MustCompile(`map\[|\{\w+\}`)

// upgradeWhole opens a ledger of version 1, and checks that each field of each record is still there.
func upgradeWhole(t *testing.T, home string) *Ledger {
	t.Helper()
	old := connect(filepath.Join(home, fileName), "")
	stored := map[string][]string{}
	for _, table := range []string{"runs", "intents", "claims", "attempts", "events"} {
		order := map[string]string{"runs": "seq", "events": "(SELECT seq FROM runs WHERE id = run), seq"}[table]
		stored[table] = must(collect(old, func(rows *sql.Rows, text *string) error { return rows.Scan(text) },
			"SELECT record FROM "+table+" ORDER BY "+cmp.Or(order, "(SELECT seq FROM runs WHERE id = run), number")))
	}
	if err := old.Close(); err != nil {
		t.Fatal(err)
	}

	l, read := open(t, home), map[string][]any{}
	for _, run := range must(l.After("", 10)) {
		read["runs"] = append(read["runs"], joined(t, run.Run, run.Pool))
		for _, order := range slices.Backward(must(l.Orders(run.ID))) {
			if order.State == model.OrderPending {
				order.State = "unsettled"
			}
			read["intents"] = append(read["intents"], order)
		}
		read["claims"], read["events"] = appendAll(read["claims"], run.Pool.Tickets), appendAll(read["events"], must(l.Events(run.ID)))
		for _, a := range run.Attempts {
			fields := joined(t, a, run.LeaseOf(a))
			fields["phase"] = phaseOf(a, run.LeaseOf(a))
			read["attempts"] = append(read["attempts"], fields)
		}
	}
	for table, records := range stored {
		if len(read[table]) != len(records) {
			t.Fatalf("%d of %d %s were read", len(read[table]), len(records), table)
		}
		for i, text := range records {
			if now := must(json.Marshal(read[table][i])); !keeps(decode(t, now), decode(t, []byte(text))) {
				t.Errorf("something is lost of\n%s\nin\n%s", text, now)
			}
		}
	}
	return l
}

// phaseOf is the one state that version 1 had for both.
func phaseOf(a *model.Attempt, l *model.Lease) string {
	switch {
	case l.State == model.Ready:
		return map[model.AttemptState]string{model.Staging: "sending", model.Running: "running", model.Ended: "delivering"}[a.State]
	case l.State == model.Copying:
		return "booting"
	case l.State.Kept():
		return "kept"
	}
	return string(l.State)
}

// joined puts two records together again that version 1 had as one, with the names that it had for their fields.
func joined(t *testing.T, records ...any) map[string]any {
	t.Helper()
	fields := map[string]any{}
	for _, record := range records {
		part, _ := decode(t, must(json.Marshal(record))).(map[string]any)
		maps.Copy(fields, part)
	}
	timer, _ := fields["timer"].(map[string]any)
	fields["guarded"], fields["guarded_until"], fields["backstop"], fields["own_timer"] = timer["may_be_set"], timer["until"], timer["behind_limit"], timer["users_own"]
	fields["spared"], fields["claim"], fields["release"], fields["looks"] = fields["only_copy"], fields["ticket"], fields["delete"], fields["polls"]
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
	if got := must(l.Files().LoadPrivate("old")); !reflect.DeepEqual(got, job.Private{Env: []string{"A=b"}, Notify: []string{"url"}, Script: "true"}) {
		t.Errorf("got %+v", got)
	}
	must(l.db.ExecContext(t.Context(), `PRAGMA user_version = 99`))
	_, privateErr := l.Files().LoadPrivate("new")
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
