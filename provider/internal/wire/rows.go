package wire

import (
	"encoding/json"

	"github.com/gpu-snipe/snipe/provider"
)

// Rows is a JSON array of offers, decoded one by one so that an odd row hides no other. It is not for a list of
// instances, which has to be complete. A Row may have a method `Flaw() string` that says what it lacks.
type Rows[Row any] struct {
	// Sound is nil if the array was missing or null.
	Sound []Row
	// flaw is what was wrong with the latest row that was left out.
	flaw string
}

// UnmarshalJSON fails only if data is no array.
func (r *Rows[Row]) UnmarshalJSON(data []byte) error {
	var rows []json.RawMessage
	if err := json.Unmarshal(data, &rows); err != nil || rows == nil {
		return err
	}
	r.Sound = make([]Row, 0, len(rows))
	for _, row := range rows {
		r.Add(row)
	}
	return nil
}

// Add decodes one more row.
func (r *Rows[Row]) Add(data json.RawMessage) {
	var row Row
	if err := json.Unmarshal(data, &row); err != nil {
		r.flaw = "has an unknown shape (" + shorten(err.Error(), longestQuote) + ")"
	} else if checked, ok := any(row).(interface{ Flaw() string }); ok && checked.Flaw() != "" {
		r.flaw = checked.Flaw()
	} else {
		r.Sound = append(r.Sound, row)
	}
}

// Flaw says what is wrong if there were rows and none was sound. Such a reply is not understood, and must not read as sold out.
func (r Rows[Row]) Flaw() string {
	if r.flaw == "" || len(r.Sound) > 0 {
		return ""
	}
	return "has a row that " + r.flaw
}

// Skipped reports the rows that were left out, for [provider.Page].
func (r Rows[Row]) Skipped() []provider.Skipped {
	if r.flaw == "" {
		return nil
	}
	return []provider.Skipped{{Part: "offers", Detail: "a row " + r.flaw}}
}

// Lacks is the Flaw of what has no such field, unless present is set.
func Lacks(field string, present bool) string {
	if present {
		return ""
	}
	return "has no " + field
}
