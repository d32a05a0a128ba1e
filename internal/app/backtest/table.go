package backtest

import (
	"encoding/csv"
	"errors"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/gpu-snipe/snipe/internal/base/textfile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// maxTitleLines may come before the header.
const maxTitleLines = 20

// table is a file's cells, trimmed, without its title and empty rows. Every row is as wide as the header.
type table struct {
	file   string
	header record
	rows   []record
}

type record struct {
	line  int
	cells []string
}

func readTable(file string, data []byte) (*table, error) {
	text := width.Fold.String(textfile.Decode(data))
	skipped := 0
	for line := range strings.Lines(text) {
		for _, separator := range ",;\t|" {
			if cells, _ := newReader(line, separator).Read(); isHeader(cells) {
				return readRows(file, newReader(text, separator), skipped)
			}
		}
		text, skipped = text[len(line):], skipped+1
		if skipped > maxTitleLines {
			break
		}
	}
	return nil, msg.TraceNoHeader.With("file", file)
}

func newReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}

func isHeader(cells []string) bool {
	named := slices.DeleteFunc(cells, func(cell string) bool { return trim(cell) == "" })
	return len(named) > 1 && slices.ContainsFunc(named, func(cell string) bool { return kindOf(cell) == timeColumn })
}

func trim(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

func readRows(file string, reader *csv.Reader, skipped int) (*table, error) {
	t := &table{file: file}
	for {
		cells, err := reader.Read()
		if broken, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, msg.TraceBadQuotes.With("file", file, "line", skipped+broken.StartLine)
		} else if err != nil {
			break
		}
		line, _ := reader.FieldPos(0)
		filled := 0
		for i := range cells {
			cells[i] = trim(cells[i])
			if cells[i] != "" {
				filled = i + 1
			}
		}
		switch want := len(t.header.cells); {
		case filled == 0 || want > 0 && strings.HasPrefix(cells[0], "#"):
		case want == 0:
			t.header = record{skipped + line, cells[:filled]}
		case filled > want || len(cells) < want:
			return nil, msg.TraceRagged.With("file", file, "line", skipped+line, "found", len(cells), "want", want)
		default:
			t.rows = append(t.rows, record{skipped + line, cells[:want]})
		}
	}
	if len(t.rows) < 2 {
		return nil, msg.TraceNoRows.With("file", file)
	}
	return t, nil
}

func (t *table) badCell(row record, column int, cause *msg.Message) error {
	return msg.BadKey.With("file", t.file, "line", row.line, "key", brief(t.header.cells[column]), "detail", cause)
}

// brief shortens a cell for a message.
func brief(cell string) string {
	const most = 40
	if runes := []rune(cell); len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return cell
}
