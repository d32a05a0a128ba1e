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

const (
	// maxTitleLines may come before the header.
	maxTitleLines = 20
	// longestLine bounds the cells of a row, each of which takes some fifty bytes of memory.
	longestLine = 64 << 10
)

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
	text := textfile.Decode(data)
	if err := checkLineLengths(text); err != nil {
		return nil, msg.BadFile.With("file", file, "detail", err)
	}
	text = width.Fold.String(text)
	rest, skipped := text, 0
	for line := range strings.Lines(text) {
		for _, separator := range ",;\t|" {
			if cells, _ := newReader(line, separator).Read(); isHeader(cells) {
				return readRows(file, rest, separator, skipped)
			}
		}
		rest, skipped = rest[len(line):], skipped+1
		if skipped > maxTitleLines {
			break
		}
	}
	// The header may be there, in another encoding.
	if err := textfile.Check(text[:len(text)-len(rest)], func(_ int, line string) string { return line }); err != nil {
		return nil, msg.BadFile.With("file", file, "detail", err)
	}
	return nil, msg.TraceNoHeader.With("file", file)
}

func checkLineLengths(text string) error {
	number := 0
	for line := range strings.Lines(text) {
		number++
		if len(line) > longestLine {
			return msg.AtLine.With("line", number, "detail", msg.LineTooLong.With("most", longestLine>>10))
		}
	}
	return nil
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

// endlessQuote returns the line of a row that quotes carry on over more than [longestLine] bytes, or 0.
func endlessQuote(text string) int {
	number, first, length, quotes := 0, 0, 0, 0
	for line := range strings.Lines(text) {
		number++
		if quotes%2 == 0 {
			first, length = number, 0
		}
		length, quotes = length+len(line), quotes+strings.Count(line, `"`)
		if length > longestLine {
			return first
		}
	}
	return 0
}

func readRows(file, text string, separator rune, skipped int) (*table, error) {
	if line := endlessQuote(text); line > 0 {
		return nil, msg.TraceBadQuotes.With("file", file, "line", skipped+line)
	}
	t, reader := &table{file: file}, newReader(text, separator)
	reader.ReuseRecord = true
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
		case slices.ContainsFunc(cells, textfile.Undecodable):
			return nil, msg.BadFile.With("file", file, "detail", msg.AtLine.With("line", skipped+line, "detail", msg.NotText.With()))
		case want == 0:
			t.header = record{skipped + line, slices.Clone(cells[:filled])}
		case filled > want || len(cells) < want:
			return nil, msg.TraceRagged.With("file", file, "line", skipped+line, "found", len(cells), "want", want)
		default:
			t.rows = append(t.rows, record{skipped + line, slices.Clone(cells[:want])})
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
