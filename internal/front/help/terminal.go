package help

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/rivo/uniseg"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// Screen is where a page is shown.
type Screen struct {
	// Width is in columns. At zero nothing is wrapped, so that grep finds a flag with all its text.
	Width int
	Bold  bool
}

// Text lays out a page.
func (s Screen) Text(page Page, lang msg.Lang) string {
	var lines []string
	add := func(title string, body []string) {
		if s.Bold {
			title = ansi.Style{}.Bold().Styled(title)
		}
		if len(body) > 0 {
			lines = append(lines, "", title)
		}
		for _, line := range body {
			lines = append(lines, "  "+line)
		}
	}
	for _, paragraph := range page.About {
		if strings.HasPrefix(paragraph, " ") {
			lines = append(lines, paragraph)
		} else {
			lines = append(lines, wrap(paragraph, s.Width)...)
		}
	}
	add(phrase("Usage:", lang), page.Usage)
	add(phrase("Examples:", lang), page.Examples)
	for _, sections := range [][]Section{page.Commands, append(page.Flags, page.Global)} {
		column := 0
		for _, section := range sections {
			for _, entry := range section.Entries {
				column = max(column, ansi.StringWidth(entry.Term)+2)
			}
		}
		for _, section := range sections {
			add(section.Title, s.list(section.Entries, column))
		}
	}
	if len(page.Footer) > 0 {
		lines = append(lines, "")
	}
	for _, paragraph := range page.Footer {
		lines = append(lines, wrap(paragraph, s.Width)...)
	}
	return strings.TrimPrefix(strings.Join(lines, "\n"), "\n") + "\n"
}

// list has the texts in a column of their own, or on a narrow screen under their terms.
func (s Screen) list(entries []Entry, column int) (lines []string) {
	const margin, narrowest = 2, 30
	stacked := s.Width > 0 && s.Width-margin-column < narrowest
	if stacked {
		column = 4
	}
	for _, entry := range entries {
		term := entry.Term
		if stacked {
			lines, term = append(lines, term), ""
		}
		for _, text := range wrap(entry.Text, s.Width-margin-column) {
			lines, term = append(lines, term+strings.Repeat(" ", column-ansi.StringWidth(term))+text), ""
		}
	}
	return lines
}

// wrap breaks where Unicode allows, which in Chinese is between most characters, but not inside a flag or a path.
func wrap(text string, width int) (lines []string) {
	if width <= 0 {
		return []string{text}
	}
	var line, word string
	for state := -1; text != ""; {
		var segment string
		segment, text, _, state = uniseg.FirstLineSegmentInString(text, state)
		word += segment
		if text != "" && strings.TrimRight(word, "-/") != word {
			continue
		}
		if line != "" && ansi.StringWidth(strings.TrimRight(line+word, " ")) > width {
			lines, line = append(lines, strings.TrimRight(line, " ")), ""
		}
		line, word = line+word, ""
	}
	return append(lines, line)
}
