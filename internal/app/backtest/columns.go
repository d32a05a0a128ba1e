package backtest

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/msg"
)

type columnKind int

const (
	otherColumn columnKind = iota
	timeColumn
	stockColumn
	priceColumn
)

var (
	timeTitle  = regexp.MustCompile(`(?i)^(time(stamp)?|date([ _-]?time)?|时间|日期)([ _]*\(.*\))?$`)
	stockTitle = regexp.MustCompile(`(?i)^(available|availability|offers|in[ _-]?stock|可用|库存)$`)
	priceTitle = regexp.MustCompile(`(?i)price|per[ _-]?hour|价`)
	// rowNumbers is the title that programs give their own first column.
	rowNumbers = regexp.MustCompile(`(?i)^(|#|id|index|row|no\.?|unnamed: 0|序号)$`)
)

func kindOf(title string) columnKind {
	title = trim(title)
	switch {
	case timeTitle.MatchString(title):
		return timeColumn
	case stockTitle.MatchString(title):
		return stockColumn
	case priceTitle.MatchString(title):
		return priceColumn
	}
	return otherColumn
}

// column returns the one column of a kind, or -1.
func (t *table) column(kind columnKind) (int, error) {
	found := -1
	for i, title := range t.header.cells {
		if kindOf(title) != kind {
			continue
		} else if found >= 0 {
			return 0, t.badCell(t.header, i, msg.RepeatedColumn.With("other", brief(t.header.cells[found])))
		}
		found = i
	}
	return found, nil
}

// layout returns the columns that each say when a trace was in stock, and the column of prices or -1.
func (t *table) layout() (stocks []int, price int, err error) {
	stock, stockErr := t.column(stockColumn)
	price, err = t.column(priceColumn)
	switch err = cmp.Or(stockErr, err); {
	case err != nil:
		return nil, 0, err
	case stock >= 0:
		return []int{stock}, price, nil
	}
	for i, title := range t.header.cells {
		counts := func(row record) bool { _, ok := parseStock(row.cells[i]); return ok }
		mayBeZone := kindOf(title) == otherColumn && !rowNumbers.MatchString(title)
		// Among zone columns, one without a single count is taken to hold remarks.
		if mayBeZone && (price >= 0 || slices.ContainsFunc(t.rows, counts)) {
			stocks = append(stocks, i)
		}
	}
	switch {
	case price >= 0 && len(stocks) == 0:
		return []int{price}, price, nil
	case price >= 0 || len(stocks) == 0: // a misspelt "available" must not read as always in stock
		return nil, 0, msg.TraceNoStock.With("file", t.file, "line", t.header.line)
	}
	return stocks, -1, nil
}

// parseStock reads a count of machines, or a yes or no.
func parseStock(cell string) (inStock, ok bool) {
	if inStock, err := units.Bool(cell); err == nil {
		return inStock, true
	}
	count, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	return count > 0, err == nil && count >= 0 && count == math.Trunc(count) && !math.IsInf(count, 0)
}

var (
	// maybeThousands is 1,234: a thousand and more, or a little over one.
	maybeThousands = regexp.MustCompile(`(^|\D)[1-9]\d{0,2},\d{3}(\D|$)`)
	// floatSyntax is how programs write floating point: with an exponent, or finer than a millionth.
	floatSyntax   = regexp.MustCompile(`\d+(\.\d*)?[eE][-+]?\d+|\d*\.\d{7,}`)
	titleCurrency = regexp.MustCompile(`USD|CNY|RMB|[$¥元]`)
)

// prices reads a column of them, in one currency. An empty cell is no price.
func (t *table) prices(column int) ([]bidding.Money, error) {
	decimalComma := slices.ContainsFunc(t.rows, func(row record) bool {
		return strings.Contains(row.cells[column], ",") && !maybeThousands.MatchString(row.cells[column])
	})
	titled, _ := bidding.ParseMoney("1" + titleCurrency.FindString(strings.ToUpper(t.header.cells[column]))) // every currency that the pattern finds parses
	currency := titled.Currency
	prices := make([]bidding.Money, len(t.rows))
	for i, row := range t.rows {
		cell := row.cells[column]
		if slices.Contains([]string{"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}, strings.ToLower(cell)) {
			continue
		} else if decimalComma {
			cell = strings.Replace(cell, ",", ".", 1)
		}
		price, err := bidding.ParseMoney(floatSyntax.ReplaceAllStringFunc(cell, func(number string) string {
			value, _ := strconv.ParseFloat(number, 64) // out of range it is 0 or Inf, and neither is a price
			return strconv.FormatFloat(value, 'f', 6, 64)
		}))
		if err != nil {
			return nil, t.badCell(row, column, msg.NotPrice.With("value", brief(row.cells[column])))
		}
		currency = cmp.Or(currency, price.Currency)
		if price.Currency != "" && price.Currency != currency {
			return nil, t.badCell(row, column, msg.MixedCurrencies.With("one", price.Currency, "other", currency))
		}
		prices[i] = price
	}
	for i := range prices {
		prices[i].Currency = currency
	}
	return prices, nil
}
