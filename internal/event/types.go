package event

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/gpu"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Seconds is a duration in JSON.
type Seconds float64

// SecondsOf rounds d to milliseconds.
func SecondsOf(d time.Duration) Seconds { return Seconds(d.Milliseconds()) / 1000 }

// Duration converts back.
func (s Seconds) Duration() time.Duration { return time.Duration(s * Seconds(time.Second)) }

// Price is money per GPU-hour, flat in JSON.
type Price struct {
	Amount   bidding.Decimal `json:"price,omitempty"`
	Currency string          `json:"currency,omitempty"`
}

// Written returns the price for people, or ? if it is not known.
func (p Price) Written() string {
	if p.Amount == 0 {
		return "?"
	}
	return bidding.Money(p).String()
}

// Bytes writes a size for people.
func Bytes(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

// Notice is a step worth a line.
type Notice struct{ *msg.Message }

func (*Notice) Type() string                { return "notice" }
func (e *Notice) Text(lang msg.Lang) string { return e.In(lang) }

// Warning is trouble that does not end the run.
type Warning struct{ *msg.Message }

func (*Warning) Type() string                { return "warning" }
func (e *Warning) Text(lang msg.Lang) string { return e.In(lang) }

// Error is trouble that ends the run.
type Error struct{ *msg.Message }

func (*Error) Type() string                { return "error" }
func (e *Error) Text(lang msg.Lang) string { return e.In(lang) }

// GaveUp ends a hunt that reached its limit.
type GaveUp struct{ *msg.Message }

func (*GaveUp) Type() string                { return "gave_up" }
func (e *GaveUp) Text(lang msg.Lang) string { return e.In(lang) }

// Lost is a machine that went away under its job.
type Lost struct{ *msg.Message }

func (*Lost) Type() string                { return "lost" }
func (e *Lost) Text(lang msg.Lang) string { return e.In(lang) }

// Machine says what was taken.
type Machine struct {
	Account  string `json:"account"`
	Instance string `json:"instance,omitempty"`
	Region   string `json:"region,omitempty"`
	GPU      string `json:"gpu"`
	GPUs     int    `json:"gpus"`
	Price
	// Spot is set if the price is a bid.
	Spot bool `json:"spot,omitempty"`
}

// Offer is what a dry run would take.
type Offer struct {
	Machine
	Host  string `json:"host"`
	Image string `json:"image,omitempty"`
}

func (*Offer) Type() string { return "offer" }
func (e *Offer) Text(lang msg.Lang) string {
	if e.Image != "" && e.Amount == 0 {
		return msg.WouldTry.With("gpus", e.GPUs, "gpu", e.GPU, "account", e.Account, "image", e.Image).In(lang)
	}
	if e.Region == "" && e.Amount == 0 {
		return msg.WouldTake.With("instance", e.Instance, "gpus", e.GPUs, "gpu", e.GPU).In(lang)
	}
	if e.Spot {
		return msg.WouldBid.With("gpus", e.GPUs, "gpu", e.GPU, "account", e.Account, "host", e.Host, "region", e.Region, "price", e.Written()).In(lang)
	}
	if e.Instance != "" {
		return msg.WouldUse.With("instance", e.Instance, "gpus", e.GPUs, "gpu", e.GPU, "price", e.Written()).In(lang)
	}
	return msg.WouldRent.With("gpus", e.GPUs, "gpu", e.GPU, "account", e.Account, "host", e.Host, "region", e.Region, "price", e.Written(), "image", e.Image).In(lang)
}

// Ordered is an order or a power-on that the market accepted. The bill runs from here.
type Ordered struct {
	Machine
	Image string `json:"image,omitempty"`
}

func (*Ordered) Type() string { return "ordered" }
func (e *Ordered) Text(lang msg.Lang) string {
	if e.Spot {
		return msg.BidPlaced.With("instance", e.Instance, "price", e.Written()).In(lang)
	}
	if e.Image == "" {
		return msg.PoweredOn.With("instance", e.Instance).In(lang)
	}
	return msg.Ordered.With("instance", e.Instance, "image", e.Image).In(lang)
}

// Acquired is a machine that is up with its cards.
type Acquired struct {
	Machine
	SSH string `json:"ssh,omitempty"`
	// Devices is set on a shared machine, where the cards are some among others.
	Devices string `json:"devices,omitempty"`
}

func (*Acquired) Type() string { return "acquired" }
func (e *Acquired) Text(lang msg.Lang) string {
	if e.Devices != "" {
		return strings.TrimSpace(msg.AcquiredShared.With("gpus", e.GPUs, "gpu", e.GPU, "account", e.Account, "instance", e.Instance, "devices", e.Devices).In(lang) + "\n" + msg.Plain(e.SSH))
	}
	return msg.Acquired.With("gpus", e.GPUs, "gpu", e.GPU, "account", e.Account, "region", e.Region,
		"price", e.Written(), "instance", e.Instance, "ssh", e.SSH).In(lang)
}

// Bid is a change of the bid for a machine.
type Bid struct {
	Instance string `json:"instance"`
	Price
	Before bidding.Decimal `json:"before"`
	MinBid bidding.Decimal `json:"min_bid"`
}

func (*Bid) Type() string { return "bid" }
func (e *Bid) Text(lang msg.Lang) string {
	return msg.BidChanged.With("instance", e.Instance, "price", e.Written(), "before", Price{e.Before, e.Currency}.Written(),
		"min", Price{e.MinBid, e.Currency}.Written()).In(lang)
}

// Woke is a machine that has come back on, with its agent.
type Woke struct {
	Instance string  `json:"instance"`
	Off      Seconds `json:"off_seconds"`
}

func (*Woke) Type() string { return "woke" }
func (e *Woke) Text(lang msg.Lang) string {
	return msg.Woke.With("instance", e.Instance, "duration", e.Off.Duration()).In(lang)
}

// Verified lists the cards that passed the check, which the job will get.
type Verified struct {
	gpu.Reading
	// Devices is their CUDA_VISIBLE_DEVICES.
	Devices string `json:"devices"`
	Host    string `json:"host,omitempty"`
}

// Acquired describes the taking of these cards at an account that is no market.
func (e *Verified) Acquired(account string) *Acquired {
	machine := Machine{Account: account, Instance: e.Host, GPU: "GPU", GPUs: strings.Count(e.Devices, ",") + 1}
	if len(e.Cards) > 0 {
		machine.GPU = e.Cards[0].Name
	}
	return &Acquired{Machine: machine, Devices: e.Devices}
}

func (*Verified) Type() string { return "verified" }
func (e *Verified) Text(lang msg.Lang) string {
	if len(e.Cards) == 0 {
		return msg.CardsAssigned.With("devices", e.Devices).In(lang)
	}
	cards := make([]string, len(e.Cards))
	for i, card := range e.Cards {
		cards[i] = fmt.Sprintf("[%d] %s", card.Index, card.Name)
		if card.MemoryTotalMiB != nil {
			cards[i] += fmt.Sprintf(" %d MiB", *card.MemoryTotalMiB)
		}
	}
	return msg.Verified.With("source", e.Source, "cards", cards).In(lang)
}

// Rejected is a machine that is no good. The hunt goes on without it.
type Rejected struct {
	Instance string       `json:"instance"`
	Reason   *msg.Message `json:"reason"`
}

func (*Rejected) Type() string { return "rejected" }
func (e *Rejected) Text(lang msg.Lang) string {
	return msg.Rejected.With("instance", e.Instance, "reason", e.Reason).In(lang)
}

// Progress is a transfer under way.
type Progress struct {
	What string `json:"what"`
	// Down is set if it comes from the store.
	Down  bool  `json:"down,omitempty"`
	Bytes int64 `json:"bytes"`
	Total int64 `json:"total"`
}

func (*Progress) Type() string { return "progress" }
func (e *Progress) Text(lang msg.Lang) string {
	template := msg.Progress
	if e.Down {
		template = msg.Receiving
	}
	return template.With("what", e.What, "bytes", Bytes(e.Bytes), "total", Bytes(e.Total), "percent", e.Bytes*100/max(e.Total, 1)).In(lang)
}

// Started is the job's command beginning, after any setup.
type Started struct {
	Dir        string `json:"dir"`
	Devices    string `json:"devices"`
	ResumeFrom string `json:"resume_from,omitempty"`
}

func (*Started) Type() string { return "started" }
func (e *Started) Text(lang msg.Lang) string {
	return msg.Started.With("dir", e.Dir, "devices", e.Devices).In(lang)
}

// Log is some of the job's output.
type Log struct {
	Output string `json:"text"`
}

func (*Log) Type() string           { return "log" }
func (e *Log) Text(msg.Lang) string { return e.Output }

// Checkpoint is a checkpoint that is safe in its store.
type Checkpoint struct {
	Generation int   `json:"generation"`
	Files      int   `json:"files"`
	Bytes      int64 `json:"bytes"`
	Sent       int64 `json:"sent_bytes"`
	Final      bool  `json:"final"`
	// Seconds is how long the save took.
	Seconds Seconds `json:"seconds"`
	// Safe is how much of the attempt's running time its checkpoints hold. It is set in a run with a deadline.
	Safe Seconds `json:"safe_seconds,omitempty"`
}

func (*Checkpoint) Type() string { return "checkpoint" }
func (e *Checkpoint) Text(lang msg.Lang) string {
	template := msg.CheckpointSaved
	if e.Final {
		template = msg.LastCheckpointSaved
	}
	return template.With("generation", e.Generation, "files", e.Files, "size", Bytes(e.Bytes), "sent", Bytes(e.Sent)).In(lang)
}

// Ending is how a job came to its end.
type Ending string

// The endings.
const (
	Exited      Ending = "exited"
	SetupFailed Ending = "setup_failed"
	Interrupted Ending = "interrupted" // by the user
	Terminated  Ending = "terminated"  // by a signal to the agent, as when the machine goes down
	TimeLimit   Ending = "time_limit"  // of a queue or a machine's policy; the job goes on in another attempt
	Limited     Ending = "limit"       // by the user's own limit; see Finished.Limit
	Moved       Ending = "moved"       // to go on with a cheaper machine
	NotStarted  Ending = "not_started" // see Finished.Problem
)

// Finished is the end of the job.
type Finished struct {
	Ending   Ending  `json:"ending"`
	ExitCode int     `json:"exit_code"`
	Seconds  Seconds `json:"seconds"`
	// Tail is the end of a failed job's log.
	Tail string `json:"tail,omitempty"`
	// Problem is a failure of snipe's own: a restore, or the last checkpoint.
	Problem *msg.Message `json:"problem,omitempty"`
	// Partial is set if the last checkpoint lacks a model's file that looked torn.
	Partial bool `json:"partial,omitempty"`
	// Limit is the user's limit that ended it.
	Limit *msg.Message `json:"limit,omitempty"`
	// HoldUntil is set if the machine now waits for its owner.
	HoldUntil time.Time `json:"hold_until,omitzero"`
}

// Saved reports whether the last checkpoint, if there was to be one, has all that matters.
func (e *Finished) Saved() bool { return e.Problem == nil && !e.Partial }

// Succeeded reports whether the job ended well and all of it is saved.
func (e *Finished) Succeeded() bool { return e.Ending == Exited && e.ExitCode == 0 && e.Problem == nil }

func (*Finished) Type() string { return "finished" }
func (e *Finished) Text(lang msg.Lang) string {
	var m *msg.Message
	switch took := e.Seconds.Duration(); {
	case e.Ending == NotStarted:
		m = msg.JobNotStarted.With()
	case e.Ending == Interrupted:
		m = msg.JobInterrupted.With("duration", took)
	case e.Ending == Terminated:
		m = msg.JobTerminated.With("duration", took)
	case e.Ending == Moved:
		m = msg.JobMoved.With("duration", took)
	case e.Limit != nil:
		m = msg.JobLimited.With("duration", took, "reason", e.Limit)
	case e.Ending == TimeLimit:
		m = msg.JobOutOfTime.With("duration", took)
	case e.Ending == SetupFailed:
		m = msg.SetupFailed.With("status", e.ExitCode)
	case e.ExitCode != 0:
		m = msg.JobFailed.With("status", e.ExitCode, "duration", took)
	default:
		m = msg.JobSucceeded.With("duration", took)
	}
	lines := []string{m.In(lang)}
	if e.Problem != nil {
		lines = append(lines, e.Problem.In(lang))
	}
	return strings.Join(lines, "\n")
}

// Stopped is a machine that the market shows as off. Its cost is an estimate from the list price.
type Stopped struct {
	Instance string          `json:"instance"`
	Released bool            `json:"released"`
	Seconds  Seconds         `json:"seconds"`
	Cost     bidding.Decimal `json:"cost"`
	Currency string          `json:"currency"`
	// AtMost is set if it is not known when it went off, so that the time up to now is counted.
	AtMost bool `json:"at_most,omitempty"`
}

func (*Stopped) Type() string { return "stopped" }
func (e *Stopped) Text(lang msg.Lang) string {
	if e.AtMost {
		return msg.StoppedSometime.With("instance", e.Instance, "cost", Price{e.Cost, e.Currency}.Written()).In(lang)
	}
	template := msg.Stopped
	if e.Released {
		template = msg.Released
	}
	return template.With("instance", e.Instance, "duration", e.Seconds.Duration(), "cost", Price{e.Cost, e.Currency}.Written()).In(lang)
}

// Billing is a machine that snipe leaves running.
type Billing struct {
	Instance string `json:"instance"`
	// Intended is false if the user must act to end the bill.
	Intended bool         `json:"intended"`
	Reason   *msg.Message `json:"reason"`
}

func (*Billing) Type() string                { return "billing" }
func (e *Billing) Text(lang msg.Lang) string { return e.Reason.In(lang) }
