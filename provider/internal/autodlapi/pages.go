package autodlapi

import (
	"cmp"
	"context"

	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

// Paging is the part of a request that asks for one page.
type Paging struct {
	Index int `json:"page_index"`
	Size  int `json:"page_size"`
}

// PageAt asks for a page, counting from 1, of the largest size that is known to work.
func PageAt(index int) Paging { return Paging{index, 100} }

// List is rows, which is as flawed as any of them.
type List[Row any] []Row

// Flaw is described at flawOf.
func (l List[Row]) Flaw() string {
	for _, row := range l {
		if flaw := flawOf(row); flaw != "" {
			return "has a row that " + flaw
		}
	}
	return ""
}

// Page is one page of a list.
type Page[Row any] struct {
	Rows  List[Row] `json:"list"`
	Pages *int      `json:"max_page"`
	Total int       `json:"result_total"`
}

// Flaw is described at flawOf. An empty list may be null.
func (p Page[Row]) Flaw() string {
	return cmp.Or(wire.Lacks("list", p.Pages != nil || p.Rows != nil), p.Rows.Flaw())
}

// maxPages is far above the 30 instances that an account may have.
const maxPages = 20

// ReadAll returns a whole list or an error. query makes the request for a page, and id tells rows apart.
func ReadAll[Row any](ctx context.Context, c Client, path string, query func(Paging) any, id func(Row) string) ([]Row, error) {
	var rows []Row
	seen := map[string]bool{}
	for index := 1; index <= maxPages; index++ {
		var reply Page[Row]
		if err := c.Read(ctx, path, query(PageAt(index)), &reply); err != nil {
			return nil, err
		}
		for _, row := range reply.Rows {
			if id(row) != "" && !seen[id(row)] {
				seen[id(row)], rows = true, append(rows, row)
			}
		}
		// An index past the end returns the first page again, so an empty page never comes.
		if reply.Pages == nil || index >= *reply.Pages {
			if len(rows) < reply.Total {
				break
			}
			return rows, nil
		}
	}
	return nil, provider.Errorf(provider.ErrUnavailable, "the list from %s came back incomplete", path)
}
