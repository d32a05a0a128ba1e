package params

import (
	"cmp"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/textfile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const largestFile = 8 << 20

// ReadAxis reads a CSV file whose first row names the parameters.
func ReadAxis(path string) (Axis, error) {
	data, err := textfile.Read(path, largestFile)
	var axis Axis
	if err == nil {
		axis, err = parseTable(textfile.Decode(data))
	}
	if err != nil {
		return nil, msg.BadFile.With("file", path, "detail", err)
	}
	return axis, nil
}

func parseTable(text string) (axis Axis, err error) {
	if err := textfile.Check(text, func(_ int, line string) string { return line }); err != nil {
		return nil, err
	}
	rows := csv.NewReader(strings.NewReader(text))
	rows.Comma, rows.FieldsPerRecord = separatorOf(text), -1
	rows.TrimLeadingSpace = rows.Comma != '\t'
	var names []string
	seen := map[string]bool{}
	for {
		cells, err := rows.Read()
		switch {
		case errors.Is(err, io.EOF) && len(axis) == 0:
			return nil, msg.NoParamRows.With()
		case errors.Is(err, io.EOF):
			return axis, nil
		case err != nil:
			return nil, err
		}
		switch cells = trimmed(cells); {
		case len(cells) == 0:
		case names == nil:
			names = cells
			for _, name := range names {
				err = cmp.Or(err, checkName(name))
			}
		default:
			var row Values
			if row, err = rowOf(names, cells); err == nil && seen[row.Key()] {
				err = msg.TrialTwice.With("values", row)
			}
			seen[row.Key()], axis = true, append(axis, row)
		}
		if err != nil {
			line, _ := rows.FieldPos(0)
			return nil, msg.AtLine.With("line", line, "detail", err)
		}
	}
}

// separatorOf goes by the first row, whose names have none of these. A spreadsheet writes semicolons where the comma is a decimal mark.
func separatorOf(text string) rune {
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if at := strings.IndexAny(first, ",;\t"); at >= 0 {
		return rune(first[at])
	}
	return ','
}

// trimmed drops the spaces around each cell, and the empty cells that a spreadsheet leaves at the end.
func trimmed(cells []string) []string {
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

func rowOf(names, cells []string) (row Values, err error) {
	if len(cells) != len(names) || slices.Contains(cells, "") {
		return nil, msg.BadParamRow.With("names", msg.Few(names))
	}
	for i, name := range names {
		row = append(row, Value{name, cells[i]})
	}
	return row, nil
}
