package event

import (
	"strings"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// InStock is the start of a spell in which cards could be rented. Only `snipe watch` emits it.
type InStock struct {
	Account string  `json:"account"`
	Stock   []Stock `json:"stock"`
}

func (*InStock) Type() string { return "in_stock" }

func (e *InStock) Text(lang msg.Lang) string {
	var parts []string
	for _, stock := range e.Stock {
		parts = append(parts, msg.InStock.With("what", stock.GPU, "idle", stock.Idle, "price", stock.Written()).In(lang))
	}
	return msg.CameInStock.With("account", e.Account, "stock", strings.Join(parts, "; ")).In(lang)
}
