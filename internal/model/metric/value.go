// Package metric holds the numbers that a job reports as it runs, in a bounded space. It is plain data and pure functions.
package metric

import (
	"bytes"
	"math"
	"strconv"
)

// Value is a reported number. JSON has no NaN and no infinity, so there they are strings.
type Value float64

// Finite reports whether it is neither NaN nor infinite.
func (v Value) Finite() bool { return !math.IsNaN(float64(v)) && !math.IsInf(float64(v), 0) }

// String writes it for people, to four digits or as a whole number.
func (v Value) String() string {
	if f := float64(v); math.Abs(f) >= 1e4 && math.Abs(f) < 1e12 {
		return strconv.FormatFloat(f, 'f', 0, 64)
	}
	return strconv.FormatFloat(float64(v), 'g', 4, 64)
}

// Exact writes it with all of its digits.
func (v Value) Exact() string {
	if f := math.Abs(float64(v)); f >= 1 && f < 1e15 {
		return strconv.FormatFloat(float64(v), 'f', -1, 64)
	}
	return strconv.FormatFloat(float64(v), 'g', -1, 64)
}

// MarshalJSON implements [json.Marshaler].
func (v Value) MarshalJSON() ([]byte, error) {
	if !v.Finite() {
		return []byte(strconv.Quote(v.Exact())), nil
	}
	return []byte(v.Exact()), nil
}

// UnmarshalJSON implements [json.Unmarshaler].
func (v *Value) UnmarshalJSON(data []byte) error {
	f, err := strconv.ParseFloat(string(bytes.Trim(data, `"`)), 64)
	*v = Value(f)
	return err
}
