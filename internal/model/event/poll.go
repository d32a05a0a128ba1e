package event

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Poll is one poll.
type Poll struct {
	Account  string `json:"account"`
	Look     int    `json:"look"`
	MaxPolls int    `json:"max_looks,omitempty"`
	// NextIn is the wait until the next poll; 0 if none follows.
	NextIn Seconds `json:"next_in_seconds"`
	Stock  []Stock `json:"stock"`
	// Tried is the model that was ordered in vain, where an order is the only look.
	Tried string `json:"tried,omitempty"`
	// OneOfMany has the text name the account.
	OneOfMany bool `json:"-"`
}

// Stock is the cards of one model that met one fate.
type Stock struct {
	GPU      string `json:"gpu"`
	Instance string `json:"instance,omitempty"`
	Idle     int    `json:"idle"`
	// Price is the lowest among them.
	Price
	// Refused is empty for what can be taken.
	Refused Refusal `json:"refused,omitempty"`
}

// Refusal is why idle cards were not taken: one of the constants, or a [provider.Obstacle].
type Refusal string

// The refusals that are the hunt's own.
const (
	TooFew     Refusal = "too_few"
	TooDear    Refusal = "price"
	TooSmall   Refusal = "memory"
	Avoided    Refusal = "avoided"
	Unwanted   Refusal = "unwanted"
	WithoutGPU Refusal = "on_without_gpu"
	Changing   Refusal = "changing"
	InUse      Refusal = "in_use"
	// ShortContract is for a host that may leave the market before the job has ended.
	ShortContract Refusal = "contract"
	// OrdersRefused is for what the market shows as free, and keeps refusing to rent out.
	OrdersRefused Refusal = "orders_refused"
)

var refusals = map[Refusal]*msg.Template{
	TooFew: msg.RefusedTooFew, TooSmall: msg.RefusedMemory, TooDear: msg.RefusedPrice, Avoided: msg.RefusedAvoided,
	WithoutGPU: msg.RefusedWithoutGPU, Changing: msg.RefusedChanging, Unwanted: msg.RefusedUnwanted, InUse: msg.RefusedInUse,
	OrdersRefused:            msg.RefusedOrders,
	Refusal(provider.Closed): msg.RefusedClosed, Refusal(provider.CardCount): msg.RefusedCardCount,
	Refusal(provider.NoImage): msg.RefusedImage, Refusal(provider.SmallDisk): msg.RefusedDisk,
	ShortContract: msg.RefusedContract, Refusal(provider.SlowNetwork): msg.RefusedNetwork,
}

// Text words the refusal.
func (r Refusal) Text(lang msg.Lang) string {
	if template := refusals[r]; template != nil {
		return template.With().In(lang)
	}
	return msg.Plain(string(r))
}

func (*Poll) Type() string { return "poll" }

func (e *Poll) Text(lang msg.Lang) string {
	count := fmt.Sprint(e.Look)
	if e.MaxPolls > 0 {
		count += fmt.Sprint("/", e.MaxPolls)
	}
	if e.OneOfMany {
		count += " (" + e.Account + ")"
	}
	var parts []string
	for _, stock := range e.Stock {
		what := strings.TrimSpace(stock.Instance + " " + stock.GPU)
		part := msg.InStock.With("what", what, "idle", stock.Idle, "price", stock.Written()).In(lang)
		if stock.Refused != "" {
			part = msg.NotAvailable.With("what", what, "reason", stock.Refused.Text(lang), "idle", stock.Idle, "price", stock.Written()).In(lang)
		}
		parts = append(parts, part)
	}
	if e.Tried != "" {
		parts = append(parts, msg.TriedInVain.With("gpu", e.Tried).In(lang))
	} else if len(parts) == 0 {
		parts = append(parts, msg.SoldOut.With().In(lang))
	}
	if e.NextIn > 0 {
		return msg.PollThenWait.With("look", count, "wait", e.NextIn.Duration(), "stock", strings.Join(parts, "; ")).In(lang)
	}
	return msg.Poll.With("look", count, "stock", strings.Join(parts, "; ")).In(lang)
}

// Waiting is a change in a wait on a shared machine or in a batch queue.
type Waiting struct {
	Account string `json:"account"`
	Host    string `json:"host,omitempty"`
	// Idle counts the cards that are idle and that none of those Ahead needs.
	Idle  int `json:"idle"`
	Need  int `json:"need"`
	Ahead int `json:"ahead"`
	// Job is the batch job's id.
	Job string `json:"job,omitempty"`
	// Reason is why it is pending, or why the cards cannot be read.
	Reason string `json:"reason,omitempty"`
	// After is the run whose success it waits for.
	After string `json:"after,omitempty"`
}

func (*Waiting) Type() string { return "waiting" }

func (e *Waiting) Text(lang msg.Lang) string {
	place := strings.TrimSpace(e.Account + " " + e.Host)
	switch {
	case e.After != "":
		return msg.WaitingForRun.With("place", place, "run", e.After).In(lang)
	case e.Job != "":
		return msg.JobPending.With("place", place, "job", e.Job, "reason", cmp.Or(e.Reason, "-")).In(lang)
	case e.Reason != "":
		return msg.WaitingBlind.With("place", place, "detail", e.Reason).In(lang)
	case e.Idle >= e.Need:
		return msg.WaitingToSettle.With("place", place, "idle", e.Idle).In(lang)
	}
	return msg.WaitingForCards.With("place", place, "idle", e.Idle, "need", e.Need, "ahead", e.Ahead).In(lang)
}
