package pricehistory

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// unknown marks a time that was never watched.
const unknown = "?"

// Printer shows messages and tables to the user.
type Printer interface {
	Answer(*msg.Message)
	Table(header *msg.Message, rows [][]any)
}

// Draw prints the outlook in 80 columns. Its marks are ASCII: Chinese terminals disagree on the width of block characters.
func (o Outlook) Draw(p Printer) {
	p.Answer(msg.HistoryTitle.With("gpu", o.GPU, "account", o.place(), "watched", o.Watched.Duration(),
		"from", o.From.Format(time.DateOnly), "to", o.To.Format(time.DateOnly), "zone", cmp.Or(o.Timezone, o.To.Format("UTC-07:00"))))
	p.Table(msg.HistoryHeader.With(), o.rows())
	p.Answer(msg.HistoryLegend.With())
	p.Answer(msg.ExpectedWait.With("wait", o.Wait))
	if w := o.Window; w != nil {
		p.Answer(msg.BestWindow.With("from", clockAt(w.From), "to", clockAt(w.To), "share", percent(w.InStock), "price", o.written(w.Price), "command", o.scheduleLine()))
	}
	if caveat := o.Caveat(); caveat != nil {
		p.Answer(caveat)
	}
}

// Caveat says why the outlook has no best hours, or why they are not to be relied on. It is nil for a sound one.
func (o Outlook) Caveat() *msg.Message {
	switch {
	case o.Watched.Duration() < 24*time.Hour:
		return msg.HistoryThin.With("command", WatchLine([]string{o.Account}, []string{o.typed()}, o.Spot))
	case o.Window == nil:
		return msg.NoBestWindow.With()
	}
	return nil
}

func (o Outlook) place() string {
	if o.Spot {
		return o.Account + " (--spot)"
	}
	return o.Account
}

func (o Outlook) rows() (rows [][]any) {
	var dearest bidding.Decimal
	for _, hour := range o.Hours {
		if hour != nil {
			dearest = max(dearest, hour.Price)
		}
	}
	for i, hour := range o.Hours {
		row := []any{clockAt(i), unknown, "", unknown, "", unknown}
		if hour != nil {
			row = []any{clockAt(i), bar(hour.InStock), percent(hour.InStock), unknown, "", hour.Wait}
		}
		if hour != nil && hour.Price > 0 {
			row[3], row[4] = bar(float64(hour.Price)/float64(dearest)), o.written(hour.Price)
		}
		var week []string
		for day := range len(o.Week) {
			week = append(week, mark(o.Week[(int(time.Monday)+day)%len(o.Week)][i]))
		}
		rows = append(rows, append(row, strings.Join(week, " ")))
	}
	return rows
}

// bar is empty only for nothing at all.
func bar(share float64) string {
	const width = 10
	filled := int(math.Round(share * width))
	if share > 0 {
		filled = max(filled, 1)
	}
	return strings.Repeat("#", filled) + strings.Repeat(".", width-filled)
}

func mark(supply *Supply) string {
	switch {
	case supply == nil:
		return unknown
	case supply.InStock == 0:
		return "."
	case supply.InStock < 0.5:
		return "+"
	}
	return "#"
}

func clockAt(hour int) string { return fmt.Sprintf("%02d:00", hour) }

func percent(share float64) string {
	if share > 0 && share < 0.01 {
		return "<1%"
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

// written rounds a mean price to what markets quote.
func (o Outlook) written(price bidding.Decimal) string {
	step := bidding.One / 1000
	if price >= bidding.One {
		step *= 10
	}
	return event.Price{Amount: (price + step/2) / step * step, Currency: o.Currency}.Written()
}

// typed is the model as a person would type it.
func (o Outlook) typed() string {
	model, _ := subjectOf(o.Series)
	return gpu.Normalize(model)
}

func (o Outlook) scheduleLine() string {
	line := fmt.Sprintf("snipe schedule add NAME --cron %q --window %dh", o.Window.Cron, windowHours)
	if o.Timezone != "" {
		line += " --timezone " + o.Timezone
	}
	if _, instance := subjectOf(o.Series); instance != "" {
		return line + flagsFor([]string{o.Account}, nil, false) + " --instance " + word(instance) + " -- COMMAND"
	}
	return line + flagsFor([]string{o.Account}, []string{o.typed()}, o.Spot) + " -- COMMAND"
}

// WatchLine is the command that records the history of those models.
func WatchLine(accounts, types []string, spot bool) string {
	return "snipe watch" + flagsFor(accounts, types, spot)
}

func flagsFor(accounts, types []string, spot bool) (flags string) {
	if len(accounts) > 0 {
		flags += " --on " + word(strings.Join(accounts, ","))
	}
	if len(types) > 0 {
		flags += " --type " + word(strings.Join(types, ","))
	}
	if spot {
		flags += " --spot"
	}
	return flags
}

// word quotes only what needs it, so that the usual line can be pasted into any shell.
func word(text string) string {
	if regexp.MustCompile(`^[\pL\pN_.,-]+$`).MatchString(text) {
		return text
	}
	return shell.Quote(text)
}
